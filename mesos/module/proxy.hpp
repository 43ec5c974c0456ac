// Mesos's Allocator, as commands to Allot. The master trusts every offer, so
// the proxy keeps just enough of the master's state to hold back a stale one.
#pragma once

#include <list>
#include <memory>

#include <mesos/allocator/allocator.hpp>
#include <mesos/type_utils.hpp>

#include "session.hpp"

namespace allot {

using mesos::FrameworkID;
using mesos::Resources;
using mesos::SlaveID;
using mesos::allocator::FrameworkOptions;
using mesos::allocator::InverseOfferStatus;

class Proxy final : public mesos::allocator::Allocator {
public:
  using Offers = hashmap<std::string, hashmap<SlaveID, Resources>>;
  using InverseOffers = hashmap<SlaveID, mesos::UnavailableResources>;
  using OfferCallback = std::function<void(const FrameworkID&, const Offers&)>;
  using InverseOfferCallback = std::function<void(const FrameworkID&, const InverseOffers&)>;
  using Used = hashmap<FrameworkID, Resources>;
  using Capabilities = std::vector<mesos::SlaveInfo::Capability>;
  using Statuses = hashmap<SlaveID, hashmap<FrameworkID, InverseOfferStatus>>;

  Proxy(Access access, size_t maxQueuedBytes);

  void initialize(const mesos::allocator::Options&, const OfferCallback&, const InverseOfferCallback&) override;
  void recover(int, const hashmap<std::string, mesos::Quota>&) override;
  void updateWhitelist(const Option<hashset<std::string>>&) override;
  void updateQuota(const std::string&, const mesos::Quota&) override;
  void updateWeights(const std::vector<mesos::WeightInfo>&) override;
  void pause() override;
  void resume() override;

  void addFramework(const FrameworkID&, const mesos::FrameworkInfo&, const hashmap<SlaveID, Resources>&, bool, FrameworkOptions&&) override;
  void updateFramework(const FrameworkID&, const mesos::FrameworkInfo&, FrameworkOptions&&) override;
  void removeFramework(const FrameworkID&) override;
  void activateFramework(const FrameworkID&) override;
  void deactivateFramework(const FrameworkID&) override;
  void suppressOffers(const FrameworkID&, const std::set<std::string>&) override;
  void reviveOffers(const FrameworkID&, const std::set<std::string>&) override;
  void requestResources(const FrameworkID&, const std::vector<mesos::Request>&) override {} // Mesos's own ignores it too.

  void addSlave(const SlaveID&, const mesos::SlaveInfo&, const Capabilities&, const Option<mesos::Unavailability>&, const Resources&, const Used&) override;
  void updateSlave(const SlaveID&, const mesos::SlaveInfo&, const Option<Resources>&, const Option<Capabilities>&) override;
  void addResourceProvider(const SlaveID&, const Resources&, const Used&) override;
  void removeSlave(const SlaveID&) override;
  void activateSlave(const SlaveID&) override;
  void deactivateSlave(const SlaveID&) override;

  void updateAllocation(const FrameworkID&, const SlaveID&, const Resources&, const std::vector<mesos::ResourceConversion>&) override;
  process::Future<Nothing> updateAvailable(const SlaveID&, const std::vector<mesos::Offer::Operation>&) override;
  void transitionOfferedToAllocated(const SlaveID&, const Resources&) override;
  void recoverResources(const FrameworkID&, const SlaveID&, const Resources&, const Option<mesos::Filters>&, bool) override;

  void updateUnavailability(const SlaveID&, const Option<mesos::Unavailability>&) override;
  void updateInverseOffer(const SlaveID&, const FrameworkID&, const Option<mesos::UnavailableResources>&, const Option<InverseOfferStatus>&, const Option<mesos::Filters>&) override;
  process::Future<Statuses> getInverseOfferStatuses() override;

private:
  // These are numbers of batches. An offer from before `added` is no longer
  // outstanding in Allot. One from before `changed` is, and must be handed back.
  struct Tenure {
    uint64_t added = 0, changed = 0;
  };
  struct Framework : Tenure {
    mesos::allocator::OfferConstraintsFilter constraints;
    bool outdated = false; // Allot refused its latest update, and offers by roles and capabilities that it may have lost.
  };
  struct Agent : Tenure {
    mesos::SlaveInfo info;
    Option<mesos::Unavailability> unavailability;
    hashmap<FrameworkID, InverseOfferStatus> answers;
    std::list<std::shared_ptr<process::Promise<Nothing>>> operations; // an operator's, that Allot has not answered

    void failOperations(const std::string& reason);
  };

  // The three ways to send differ in what a refusal means.
  uint64_t book(const JSON::Object& command);  // The ledgers differ, so the master exits.
  uint64_t admit(const JSON::Object& command); // That agent or framework gets no offers.
  uint64_t advise(const JSON::Object& command); // It is only logged.

  void sendAllowlist();
  void sendQuota(const std::string& role, const mesos::Quota& quota);
  void hear(const std::vector<JSON::Object>& events);
  Option<Resources> vet(const JSON::Object& offer, const Framework& framework, const Agent& agent);

  std::mutex mutex; // guards all that follows
  mesos::allocator::Options options;
  OfferCallback offerCallback;
  InverseOfferCallback inverseOfferCallback;
  bool elected = false;
  Option<hashset<std::string>> whitelist;
  hashmap<FrameworkID, Framework> frameworks;
  hashmap<SlaveID, Agent> agents;
  hashset<std::string> refused; // "agent ID" or "framework ID", for those that Allot would not add
  Session session;              // It is last, so that its threads end before the rest does.
};

} // namespace allot
