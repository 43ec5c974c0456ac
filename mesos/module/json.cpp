#include "json.hpp"

#include <stout/protobuf.hpp>

namespace allot {

using mesos::FrameworkInfo;
using mesos::Resource;
using mesos::Resources;

std::string text(const JSON::Object& object, const std::string& field) {
  const Result<JSON::String> value = object.at<JSON::String>(field);
  return value.isSome() ? value->value : "";
}

uint64_t number(const JSON::Object& object, const std::string& field) {
  const Result<JSON::Number> value = object.at<JSON::Number>(field);
  return value.isSome() ? value->as<uint64_t>() : 0;
}

std::vector<JSON::Object> objects(const JSON::Object& object, const std::string& field) {
  std::vector<JSON::Object> objects;
  const auto found = object.values.find(field);
  if (found != object.values.end()) {
    for (const JSON::Value& value : found->second.as<JSON::Array>().values) {
      objects.push_back(value.as<JSON::Object>());
    }
  }
  return objects;
}

Try<Resources> offered(const JSON::Object& event) {
  Resources resources;
  for (const JSON::Object& object : objects(event, "resources")) {
    const Try<Resource> resource = protobuf::parse<Resource>(object);
    if (resource.isError()) {
      return Error(resource.error());
    }
    // Adding an invalid one would leave it out, and it would stay offered for good.
    const Option<Error> invalid = Resources::validate(resource.get());
    if (invalid.isSome()) {
      return invalid.get();
    }
    resources += resource.get();
  }
  resources.allocate(text(event, "role"));
  return resources;
}

JSON::Array toJson(const Resources& resources) {
  JSON::Array array;
  for (const Resource& resource : resources) {
    JSON::Object object = JSON::protobuf(resource);
    object.values.erase("allocation_info");
    // Iteration gives a shared volume once, however many copies are held.
    array.values.insert(array.values.end(), Resources::isShared(resource) ? resources.count(resource) : 1, object);
  }
  return array;
}

JSON::Array toJson(const hashmap<mesos::FrameworkID, Resources>& used) {
  JSON::Array holdings;
  for (const auto& framework : used) {
    for (const auto& role : framework.second.allocations()) {
      holdings.values.push_back(JSON::Object{{"framework", framework.first.value()}, {"role", role.first}, {"resources", toJson(role.second)}});
    }
  }
  return holdings;
}

JSON::Value toJson(const Option<mesos::Unavailability>& unavailability) {
  if (unavailability.isNone()) {
    return JSON::Null();
  }
  JSON::Object window{{"start_seconds", unavailability->start().nanoseconds() / 1e9}};
  if (unavailability->has_duration()) {
    window.values["duration_seconds"] = unavailability->duration().nanoseconds() / 1e9;
  }
  return window;
}

JSON::Object configure(const mesos::allocator::Options& options) {
  JSON::Array minimum;
  for (const mesos::ResourceQuantities& entry : options.minAllocatableResources.getOrElse(std::vector<mesos::ResourceQuantities>())) {
    minimum.values.push_back(quantities(entry));
  }
  return {
      {"op", "configure"},
      {"allocation_interval_seconds", options.allocationInterval.secs()},
      {"fairness_excludes", array(options.fairnessExcludeResourceNames.getOrElse(std::set<std::string>()))},
      {"filter_gpu_resources", options.filterGpuResources},
      {"region", options.domain.isSome() ? options.domain->fault_domain().region().name() : ""},
      {"min_allocatable", minimum},
  };
}

JSON::Object describe(const std::string& op, const mesos::SlaveInfo& agent) {
  return {
      {"op", op},
      {"agent", agent.id().value()},
      {"hostname", agent.hostname()},
      {"attributes", JSON::protobuf(agent.attributes())},
      {"region", agent.domain().fault_domain().region().name()},
      {"zone", agent.domain().fault_domain().zone().name()},
  };
}

JSON::Object describe(const std::string& op, const FrameworkInfo& framework, const std::set<std::string>& suppressed) {
  using Capability = FrameworkInfo::Capability;
  std::set<Capability::Type> able;
  for (const Capability& capability : framework.capabilities()) {
    able.insert(capability.type());
  }
  // Naming only those that bear on offers lets a later Mesos have more.
  JSON::Array capabilities;
  for (const auto type : {Capability::REVOCABLE_RESOURCES, Capability::GPU_RESOURCES, Capability::SHARED_RESOURCES, Capability::REGION_AWARE}) {
    if (able.count(type)) {
      capabilities.values.push_back(Capability::Type_Name(type));
    }
  }
  JSON::Object minimums;
  for (const auto& role : framework.offer_filters()) {
    if (role.second.has_min_allocatable_resources()) {
      JSON::Array minimum;
      for (const auto& entry : role.second.min_allocatable_resources().quantities()) {
        minimum.values.push_back(quantities(entry.quantities()));
      }
      minimums.values[role.first] = minimum;
    }
  }
  return {
      {"op", op},
      {"framework", framework.id().value()},
      {"roles", able.count(Capability::MULTI_ROLE) ? array(framework.roles()) : array(std::vector<std::string>{framework.role()})},
      {"suppressed", array(suppressed)},
      {"capabilities", capabilities},
      {"refined_reservations", able.count(Capability::RESERVATION_REFINEMENT) > 0},
      {"min_allocatable", minimums},
  };
}

} // namespace allot
