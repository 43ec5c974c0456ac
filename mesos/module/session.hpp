// The master session: commands go to Allot in order and once, and its events
// come back in order and once, whichever nodes fail on the way.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include <stout/json.hpp>

#include "http.hpp"

namespace allot {

// Ends the master, so that a standby takes over and tells Allot everything anew.
[[noreturn]] void abdicate(const std::string& reason);

// One mutex guards a Session and its owner. The owner holds it to call any
// method, and the session holds it to call back.
class Session {
public:
  // A Done hears the refusal of a command, or that there was none.
  using Done = std::function<void(const Option<std::string>&)>;
  // A Listener hears the events of one log entry, and only after the outcome of every command that came before them.
  using Listener = std::function<void(const std::vector<JSON::Object>&)>;

  Session(Access access, size_t maxQueuedBytes, std::mutex& mutex, Listener listener);
  ~Session(); // The mutex must not be held.

  // Fences the last master, in the background. Nothing is sent before this.
  void open();

  // Returns the number of the batch that will carry the command.
  uint64_t send(const JSON::Object& command, Done done);

  // Nothing leaves between hold(true) and hold(false), so one step of the master is one batch.
  void hold(bool held);

private:
  struct Batch {
    std::string commands; // with commas between
    std::vector<Done> done;
    bool sealed = false; // It may have been sent, so it must not change.
  };

  void write();
  Option<JSON::Object> insist(Connection& connection, const std::string& path, const Option<std::string>& body);
  void read(std::string cursor);
  void deliver(const JSON::Object& message);

  const Access access;
  const size_t maxQueuedBytes;
  const Listener listener;
  std::mutex& mutex;
  std::condition_variable changed;
  std::atomic<bool> stopping{false};

  std::deque<Batch> queue; // from the batch after the last one answered
  uint64_t answered = 0;
  size_t queuedBytes = 0;
  bool held = false;

  uint64_t epoch = 0; // set before the reader starts
  std::thread writer, reader;
};

} // namespace allot
