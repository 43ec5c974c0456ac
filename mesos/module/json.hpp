// Between Mesos's types and Allot's JSON.
#pragma once

#include <string>
#include <vector>

#include <mesos/allocator/allocator.hpp>

#include <stout/json.hpp>

namespace allot {

// A field that Allot leaves out is zero or empty.
std::string text(const JSON::Object& object, const std::string& field);
uint64_t number(const JSON::Object& object, const std::string& field);
std::vector<JSON::Object> objects(const JSON::Object& object, const std::string& field);

// The resources of an offer, allocated to its role.
Try<mesos::Resources> offered(const JSON::Object& event);

template <typename Values>
JSON::Array array(const Values& values) {
  JSON::Array array;
  array.values.assign(values.begin(), values.end());
  return array;
}

// Takes any pairs of a name and a Value::Scalar.
template <typename Amounts>
JSON::Object quantities(const Amounts& amounts) {
  JSON::Object object;
  for (const auto& amount : amounts) {
    object.values[amount.first] = amount.second.value();
  }
  return object;
}

JSON::Array toJson(const mesos::Resources& resources);
JSON::Array toJson(const hashmap<mesos::FrameworkID, mesos::Resources>& used);
JSON::Value toJson(const Option<mesos::Unavailability>& unavailability);

// These give whole commands, or the fields that adding and updating have in common.
JSON::Object configure(const mesos::allocator::Options& options);
JSON::Object describe(const std::string& op, const mesos::SlaveInfo& agent);
JSON::Object describe(const std::string& op, const mesos::FrameworkInfo& framework, const std::set<std::string>& suppressed);

} // namespace allot
