#include "session.hpp"

#include <unistd.h>

#include <glog/logging.h>

#include <stout/stringify.hpp>
#include <stout/uuid.hpp>

#include "json.hpp"

namespace allot {
namespace {

// These are well within what Allot takes, and keep one batch from holding up its log.
constexpr size_t BATCH_BYTES = 1 << 20, BATCH_COMMANDS = 1000;

JSON::Object parse(const std::string& text) {
  Try<JSON::Object> object = JSON::parse<JSON::Object>(text);
  if (object.isError()) {
    abdicate("an answer is not JSON, so the endpoints may not be Allot's: " + object.error());
  }
  return std::move(object.get());
}

} // namespace

void abdicate(const std::string& reason) {
  LOG(ERROR) << "Exiting, so that another master can take over from what the agents report. Allot: " << reason;
  google::FlushLogFiles(google::GLOG_INFO);
  _exit(EXIT_FAILURE); // Other threads are still using what exit() would destroy.
}

Session::Session(Access access, size_t maxQueuedBytes, std::mutex& mutex, Listener listener)
  : access(std::move(access)), maxQueuedBytes(maxQueuedBytes), listener(std::move(listener)), mutex(mutex) {}

Session::~Session() {
  {
    std::lock_guard<std::mutex> lock(mutex);
    stopping = true;
  }
  changed.notify_all();
  for (std::thread* thread : {&writer, &reader}) { // The writer starts the reader.
    if (thread->joinable()) {
      thread->join();
    }
  }
}

void Session::open() { writer = std::thread(&Session::write, this); }

uint64_t Session::send(const JSON::Object& command, Done done) {
  const std::string text = stringify(command);
  if ((queuedBytes += text.size() + 1) > maxQueuedBytes) {
    abdicate("more than max_queued_bytes, " + stringify(maxQueuedBytes) + ", are waiting for it to answer");
  }
  const size_t slack = held ? 4 : 1; // Only a step that Allot could not take whole is split.
  if (queue.empty() || queue.back().sealed || queue.back().done.size() >= slack * BATCH_COMMANDS ||
      queue.back().commands.size() + text.size() > slack * BATCH_BYTES) {
    queue.emplace_back();
  }
  Batch& batch = queue.back();
  batch.commands += (batch.done.empty() ? " " : ",") + text;
  batch.done.push_back(std::move(done));
  changed.notify_all();
  return answered + queue.size();
}

void Session::hold(bool hold) {
  held = hold;
  changed.notify_all();
}

// Repeats a request until some node answers it. It returns nothing only if the session is stopping.
Option<JSON::Object> Session::insist(Connection& connection, const std::string& path, const Option<std::string>& body) {
  while (!stopping) {
    const Response response = connection.request(path, body);
    if (response.status == 200) {
      return parse(response.body);
    }
    if (!response.passing()) {
      abdicate("it answered " + path + " with " + stringify(response.status) + " " + response.body);
    }
    connection.moveOn(response);
  }
  return None();
}

void Session::write() {
  Connection connection(access, stopping);
  // Mesos gives no election number. Of two masters that pick the same one, the second is refused and exits.
  const Option<JSON::Object> last = insist(connection, "/v1/master", None());
  if (last.isNone()) {
    return;
  }
  epoch = number(last.get(), "epoch") + 1;
  const JSON::Object request{{"op", "open_session"}, {"mode", "mesos"}, {"epoch", epoch}, {"key", id::UUID::random().toString()}};
  const Option<JSON::Object> opened = insist(connection, "/v1/commands", stringify(request));
  if (opened.isNone()) {
    return;
  }
  LOG(INFO) << "Opened Allot's master session with epoch " << epoch;
  const std::string token = stringify(JSON::String(text(opened.get(), "session")));
  reader = std::thread(&Session::read, this, text(opened.get(), "cursor"));

  std::unique_lock<std::mutex> lock(mutex);
  for (;;) {
    changed.wait(lock, [this] { return stopping || (!queue.empty() && !held); });
    if (stopping) {
      return;
    }
    Batch& batch = queue.front(); // A deque keeps it in place while others are added.
    batch.sealed = true;
    const uint64_t sequence = answered + 1;
    lock.unlock();
    const Option<JSON::Object> reply = insist(
        connection, "/v1/commands",
        "{\"session\":" + token + ",\"sequence\":" + stringify(sequence) + ",\"commands\":[" + batch.commands + "]}");
    if (reply.isNone()) {
      return;
    }
    const std::vector<JSON::Object> results = objects(reply.get(), "results");
    lock.lock();
    for (size_t i = 0; i < batch.done.size(); i++) {
      const Result<JSON::String> refusal = results.at(i).find<JSON::String>("error.message");
      batch.done[i](refusal.isSome() ? Option<std::string>(refusal->value) : None());
    }
    queuedBytes -= batch.commands.size();
    queue.pop_front();
    answered = sequence;
    changed.notify_all();
  }
}

void Session::read(std::string cursor) {
  Connection connection(access, stopping);
  size_t forgetful = 0; // how many times in a row a node has lacked what follows the cursor
  while (!stopping) {
    std::string line;
    // It takes every message, since a cursor that lagged behind those left out would fall off what the nodes keep.
    const Response end = connection.request(
        "/v1/events?ended=true&after=" + cursor, None(), [&](const std::string& piece) {
          forgetful = 0;
          for (const char c : piece) {
            if (c != '\n') {
              line += c;
              continue;
            }
            if (line.compare(0, 5, "data:") == 0) {
              const JSON::Object message = parse(line.substr(5));
              deliver(message);
              cursor = text(message, "cursor");
            }
            line.clear();
          }
        });
    // A resync cannot tell which offers were missed, since the master's answers name none.
    if (end.status == 410 ? ++forgetful >= connection.nodes() : end.status != 200 && !end.passing()) {
      abdicate("offers may have been missed: it answered /v1/events with " + stringify(end.status) + " " + end.body);
    }
    connection.moveOn(end.status == 200 ? Response{0, "it has ended the stream of events"} : end);
  }
}

void Session::deliver(const JSON::Object& message) {
  const std::vector<JSON::Object> events = objects(message, "events");
  uint64_t sequence = 0;
  for (const JSON::Object& event : events) {
    if (text(event, "type") == "fenced" && number(event, "epoch") > epoch) {
      abdicate("this master is fenced: the master of epoch " + stringify(number(event, "epoch")) + " has taken over");
    }
    sequence = std::max(sequence, number(event, "sequence"));
  }
  // An offer may hold the result of an operator's operation, of which the master must hear first.
  std::unique_lock<std::mutex> lock(mutex);
  changed.wait(lock, [&] { return stopping || answered >= sequence; });
  if (!stopping) {
    listener(events);
  }
}

} // namespace allot
