#include "proxy.hpp"

#include <stout/protobuf.hpp>

#include "json.hpp"

namespace allot {
namespace {

using Lock = std::lock_guard<std::mutex>;

JSON::Object about(const std::string& op, const FrameworkID& id) { return {{"op", op}, {"framework", id.value()}}; }
JSON::Object about(const std::string& op, const SlaveID& id) { return {{"op", op}, {"agent", id.value()}}; }

JSON::Object with(JSON::Object command, const JSON::Object& more) {
  command.values.insert(more.values.begin(), more.values.end());
  return command;
}

// A Filters without refuse_seconds means its default, and no Filters means none.
// An infinity or a NaN is not JSON, so Allot would refuse the whole batch. It takes -1 as the default.
double refusal(const Option<mesos::Filters>& filters) {
  const double seconds = filters.isSome() ? filters->refuse_seconds() : 0;
  return seconds >= 0 ? std::min(seconds, Days(365).secs()) : -1;
}

} // namespace

Proxy::Proxy(Access access, size_t maxQueuedBytes)
  : session(std::move(access), maxQueuedBytes, mutex, [this](const std::vector<JSON::Object>& events) { hear(events); }) {}

uint64_t Proxy::book(const JSON::Object& command) {
  const std::string op = text(command, "op"), agent = text(command, "agent"), framework = text(command, "framework");
  return session.send(command, [=](const Option<std::string>& refusal) {
    if (refusal.isSome() && !refused.contains("agent " + agent) && !refused.contains("framework " + framework)) {
      abdicate("its ledger no longer agrees with this master's: it refused " + op + ": " + refusal.get());
    }
  });
}

// Exiting would not help here, since the next master would be refused the same.
uint64_t Proxy::admit(const JSON::Object& command) {
  const std::string kind = command.values.count("agent") ? "agent" : "framework", subject = kind + " " + text(command, kind);
  return session.send(command, [=](const Option<std::string>& refusal) {
    refused.erase(subject);
    if (refusal.isSome()) {
      refused.insert(subject);
      LOG(ERROR) << "Allot refused " << subject << ", which will have no offers: " << refusal.get();
    }
  });
}

uint64_t Proxy::advise(const JSON::Object& command) {
  const std::string op = text(command, "op");
  return session.send(command, [=](const Option<std::string>& refusal) {
    LOG_IF(ERROR, refusal.isSome()) << "Allot refused " << op << ", and goes on without it: " << refusal.get();
  });
}

void Proxy::initialize(const mesos::allocator::Options& given, const OfferCallback& offer, const InverseOfferCallback& inverseOffer) {
  const Lock lock(mutex);
  options = given;
  offerCallback = offer;
  inverseOfferCallback = inverseOffer;
}

// This is the first call that a standby does not get.
void Proxy::recover(int, const hashmap<std::string, mesos::Quota>& quotas) {
  const Lock lock(mutex);
  elected = true;
  book({{"op", "clear_policy"}});
  book(configure(options));
  sendAllowlist();
  for (const auto& quota : quotas) {
    sendQuota(quota.first, quota.second);
  }
  session.open();
}

void Proxy::updateWhitelist(const Option<hashset<std::string>>& hostnames) {
  const Lock lock(mutex);
  whitelist = hostnames;
  if (elected) {
    sendAllowlist();
  }
}

void Proxy::sendAllowlist() {
  advise({{"op", "set_allowlist"}, {"hostnames", whitelist.isSome() ? JSON::Value(array(whitelist.get())) : JSON::Value(JSON::Null())}});
}

void Proxy::updateQuota(const std::string& role, const mesos::Quota& quota) {
  const Lock lock(mutex);
  sendQuota(role, quota);
}

void Proxy::sendQuota(const std::string& role, const mesos::Quota& quota) {
  advise({{"op", "set_quota"}, {"role", role}, {"guarantees", quantities(quota.guarantees)}, {"limits", quantities(quota.limits)}});
}

void Proxy::updateWeights(const std::vector<mesos::WeightInfo>& infos) {
  JSON::Object weights;
  for (const mesos::WeightInfo& info : infos) {
    weights.values[info.role()] = info.weight();
  }
  const Lock lock(mutex);
  advise({{"op", "set_weights"}, {"weights", weights}});
}

// Allot's own pause would outlive a master that died before it resumed.
void Proxy::pause() {
  const Lock lock(mutex);
  session.hold(true);
}

void Proxy::resume() {
  const Lock lock(mutex);
  session.hold(false);
}

// What the framework uses has come with its agents.
void Proxy::addFramework(const FrameworkID& id, const mesos::FrameworkInfo& info, const hashmap<SlaveID, Resources>&, bool active, FrameworkOptions&& given) {
  const Lock lock(mutex);
  Framework& framework = frameworks[id];
  framework.constraints = std::move(given.offerConstraintsFilter);
  framework.added = admit(with(describe("add_framework", info, given.suppressedRoles), {{"active", active}}));
}

void Proxy::updateFramework(const FrameworkID& id, const mesos::FrameworkInfo& info, FrameworkOptions&& given) {
  const Lock lock(mutex);
  Framework& framework = frameworks.at(id);
  framework.constraints = std::move(given.offerConstraintsFilter);
  // As in admit, exiting would not help: the scheduler would tell the next master the same.
  framework.changed = session.send(describe("update_framework", info, given.suppressedRoles), [=](const Option<std::string>& refusal) {
    LOG_IF(ERROR, refusal.isSome()) << "Allot refused an update of framework " << id << ", which will have no offers: " << refusal.get();
    if (frameworks.contains(id)) {
      frameworks.at(id).outdated = refusal.isSome();
    }
  });
}

void Proxy::removeFramework(const FrameworkID& id) {
  const Lock lock(mutex);
  frameworks.erase(id);
  book(about("remove_framework", id));
}

void Proxy::activateFramework(const FrameworkID& id) {
  const Lock lock(mutex);
  book(about("activate_framework", id));
}

void Proxy::deactivateFramework(const FrameworkID& id) {
  const Lock lock(mutex);
  frameworks.at(id).changed = book(about("deactivate_framework", id));
}

void Proxy::suppressOffers(const FrameworkID& id, const std::set<std::string>& roles) {
  const Lock lock(mutex);
  frameworks.at(id).changed = advise(with(about("suppress", id), {{"roles", array(roles)}}));
}

void Proxy::reviveOffers(const FrameworkID& id, const std::set<std::string>& roles) {
  const Lock lock(mutex);
  advise(with(about("revive", id), {{"roles", array(roles)}}));
}

void Proxy::addSlave(const SlaveID& id, const mesos::SlaveInfo& info, const Capabilities&, const Option<mesos::Unavailability>& unavailability, const Resources& total, const Used& used) {
  const Lock lock(mutex);
  Agent& agent = agents[id];
  agent.info = info;
  agent.unavailability = unavailability;
  agent.added = admit(with(describe("add_agent", info), {{"total", toJson(total)}, {"used", toJson(used)}, {"unavailability", toJson(unavailability)}}));
}

void Proxy::Agent::failOperations(const std::string& reason) {
  for (const auto& promise : operations) {
    promise->fail(reason);
  }
}

void Proxy::updateSlave(const SlaveID& id, const mesos::SlaveInfo& info, const Option<Resources>& total, const Option<Capabilities>&) {
  const Lock lock(mutex);
  Agent& agent = agents.at(id);
  JSON::Object command = describe("update_agent", info);
  if (total.isSome()) {
    // This total lacks them, and replaces the one that Allot will have applied them to.
    agent.failOperations("The agent's resources changed meanwhile; try again");
    command.values["total"] = toJson(total.get());
  }
  agent.info = info;
  agent.changed = book(command);
}

void Proxy::addResourceProvider(const SlaveID& id, const Resources& total, const Used& used) {
  const Lock lock(mutex);
  agents.at(id).changed = book(with(about("add_provider", id), {{"total", toJson(total)}, {"used", toJson(used)}}));
}

void Proxy::removeSlave(const SlaveID& id) {
  const Lock lock(mutex);
  agents.at(id).failOperations("The agent was removed"); // If they succeeded now, the master would use freed memory.
  agents.erase(id);
  book(about("remove_agent", id));
}

void Proxy::activateSlave(const SlaveID& id) {
  const Lock lock(mutex);
  book(about("activate_agent", id));
}

void Proxy::deactivateSlave(const SlaveID& id) {
  const Lock lock(mutex);
  agents.at(id).changed = book(about("deactivate_agent", id));
}

void Proxy::updateAllocation(const FrameworkID& frameworkId, const SlaveID& id, const Resources& offered, const std::vector<mesos::ResourceConversion>& conversions) {
  JSON::Array steps;
  bool shared = false; // An offer on its way may have a copy of a volume that is no more.
  for (const mesos::ResourceConversion& step : conversions) {
    steps.values.push_back(JSON::Object{{"consumed", toJson(step.consumed)}, {"converted", toJson(step.converted)}});
    shared = shared || !step.consumed.shared().empty();
  }
  const std::string role = offered.allocations().begin()->first; // There is exactly one.
  const Lock lock(mutex);
  const uint64_t batch = book(with(about("convert", id), {{"framework", frameworkId.value()}, {"role", role}, {"conversions", steps}}));
  if (shared) {
    agents.at(id).changed = batch;
  }
}

process::Future<Nothing> Proxy::updateAvailable(const SlaveID& id, const std::vector<mesos::Offer::Operation>& operations) {
  JSON::Array list;
  for (const mesos::Offer::Operation& operation : operations) {
    list.values.push_back(JSON::protobuf(operation));
  }
  const auto promise = std::make_shared<process::Promise<Nothing>>();
  const Lock lock(mutex);
  agents.at(id).operations.push_back(promise);
  session.send(with(about("apply", id), {{"operations", list}}), [=](const Option<std::string>& refusal) {
    refusal.isSome() ? promise->fail(refusal.get()) : promise->set(Nothing()); // Neither does anything if it has failed.
    if (agents.contains(id)) {
      agents.at(id).operations.remove(promise);
    }
  });
  return promise->future();
}

void Proxy::transitionOfferedToAllocated(const SlaveID& id, const Resources& resources) {
  const Lock lock(mutex);
  for (const auto& role : resources.allocations()) {
    advise(with(about("use_offered", id), {{"role", role.first}, {"resources", toJson(role.second)}}));
  }
}

void Proxy::recoverResources(const FrameworkID& frameworkId, const SlaveID& id, const Resources& resources, const Option<mesos::Filters>& filters, bool allocated) {
  const Lock lock(mutex);
  if (!agents.contains(id)) {
    return; // Its removal has freed everything.
  }
  for (const auto& role : resources.allocations()) {
    const JSON::Object holding{{"framework", frameworkId.value()}, {"agent", id.value()}, {"role", role.first}, {"resources", toJson(role.second)}};
    book(with(holding, allocated ? JSON::Object{{"op", "release"}} : JSON::Object{{"op", "decline"}, {"refuse_seconds", refusal(filters)}}));
  }
}

void Proxy::updateUnavailability(const SlaveID& id, const Option<mesos::Unavailability>& unavailability) {
  const Lock lock(mutex);
  Agent& agent = agents.at(id);
  agent.unavailability = unavailability;
  agent.answers.clear();
  agent.changed = advise(with(about("set_unavailability", id), {{"unavailability", toJson(unavailability)}}));
}

void Proxy::updateInverseOffer(const SlaveID& id, const FrameworkID& frameworkId, const Option<mesos::UnavailableResources>&, const Option<InverseOfferStatus>& status, const Option<mesos::Filters>& filters) {
  const Lock lock(mutex);
  if (!agents.contains(id) || !frameworks.contains(frameworkId)) {
    return;
  }
  JSON::Object command = with(about("answer_inverse_offer", id), {{"framework", frameworkId.value()}, {"refuse_seconds", refusal(filters)}});
  if (status.isSome()) {
    agents.at(id).answers[frameworkId] = status.get();
    command.values["status"] = InverseOfferStatus::Status_Name(status->status());
  }
  advise(command);
}

// The master's timestamps are part of an answer, and only the proxy has them.
process::Future<Proxy::Statuses> Proxy::getInverseOfferStatuses() {
  const Lock lock(mutex);
  Statuses statuses;
  for (const auto& agent : agents) {
    if (agent.second.unavailability.isSome()) {
      statuses[agent.first] = agent.second.answers;
    }
  }
  return statuses;
}

// Returns the resources of an offer that the master may have, and hands back one that it may not.
Option<Resources> Proxy::vet(const JSON::Object& offer, const Framework& framework, const Agent& agent) {
  const uint64_t made = number(offer, "sequence");
  if (made < std::max(framework.added, agent.added)) {
    return None();
  }
  const bool stale = made < std::max(framework.changed, agent.changed);
  if (stale || framework.outdated || framework.constraints.isAgentExcluded(text(offer, "role"), agent.info)) {
    JSON::Object command{{"op", stale ? "decline" : "exclude"}};
    for (const char* field : {"framework", "agent", "role", "resources"}) {
      command.values[field] = offer.values.at(field);
    }
    book(command);
    return None();
  }
  const Try<Resources> resources = offered(offer);
  if (resources.isError()) {
    abdicate("it offered resources that Mesos does not accept: " + resources.error());
  }
  return resources.get();
}

void Proxy::hear(const std::vector<JSON::Object>& events) {
  hashmap<FrameworkID, Offers> offers;
  hashmap<FrameworkID, InverseOffers> inverseOffers;
  for (const JSON::Object& event : events) {
    FrameworkID frameworkId;
    SlaveID id;
    frameworkId.set_value(text(event, "framework"));
    id.set_value(text(event, "agent"));
    if (!frameworks.contains(frameworkId) || !agents.contains(id)) {
      continue; // The removal takes it back.
    }
    const Agent& agent = agents.at(id);
    if (text(event, "type") == "offer") {
      const Option<Resources> resources = vet(event, frameworks.at(frameworkId), agent);
      if (resources.isSome()) {
        offers[frameworkId][text(event, "role")][id] += resources.get();
      }
    } else if (text(event, "type") == "inverse_offer" && agent.unavailability.isSome()) {
      inverseOffers[frameworkId][id] = mesos::UnavailableResources{Resources(), agent.unavailability.get()};
    }
  }
  for (const auto& framework : offers) {
    offerCallback(framework.first, framework.second);
  }
  for (const auto& framework : inverseOffers) {
    inverseOfferCallback(framework.first, framework.second);
  }
}

} // namespace allot
