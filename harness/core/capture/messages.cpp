#include "core/capture/messages.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <system_error>
#include <thread>

#include "core/capture/json.h"

namespace cacheprobe::inline core {

// NOLINTBEGIN(misc-use-internal-linkage): argument-dependent lookup must find these.
void json_keys(auto& json, MaybeConst<KernelTotal> auto& total) {
  json.required("launches", total.launches);
  json.required("from_graphs", total.from_graphs);
  json.required("nanoseconds", total.nanoseconds);
}

void json_keys(auto& json, MaybeConst<Request> auto& request) {
  json.required("topic", request.topic);
  json.required("kernel", request.kernel);
  json.required("launch", request.launch);
  json.required("has_other_code", request.has_other_code);
  json.required("arch", request.arch);
  json.required("folder", request.folder);
  json.required("image", request.image);
  json.required("reason", request.reason);
  json.required("totals", request.totals);
  json.required("process", request.process);
  json.required("is_last", request.is_last);
}

void json_keys(auto& json, MaybeConst<Reply> auto& reply) {
  json.required("wants_offers", reply.wants_offers);
  json.required("to_replace", reply.to_replace);
  json.required("time_limit_s", reply.time_limit_s);
  json.required("folder", reply.folder);
  json.required("next_offer", reply.next_offer);
  json.required("variables", reply.variables);
  json.required("refusal", reply.refusal);
  json.required("trial", reply.trial);
  json.required("replacement", reply.replacement);
}
// NOLINTEND(misc-use-internal-linkage)

// A connection has one request and one reply. Each is a line of JSON, which does not rest on the socket's being closed:
// a process that forks meanwhile holds it open.
class LocalSocket {  // NOLINT(misc-use-internal-linkage): the server's state has one.
 public:
  explicit LocalSocket(int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) : descriptor_(descriptor) {
    if (descriptor < 0) fail("cannot open a socket");
  }
  ~LocalSocket() { close(descriptor_); }
  LocalSocket(const LocalSocket&) = delete;
  LocalSocket& operator=(const LocalSocket&) = delete;

  [[nodiscard]] int get() const { return descriptor_; }

  // For each call that may block.
  void set_patience(std::chrono::milliseconds patience) const {
    const timeval limit{.tv_sec = static_cast<time_t>(patience.count() / 1000),
                        .tv_usec = static_cast<suseconds_t>(patience.count() % 1000 * 1000)};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      setsockopt(descriptor_, SOL_SOCKET, option, &limit, sizeof limit);
  }

  // `call` is bind() or connect().
  void attach(int (*call)(int, const sockaddr*, socklen_t), const std::string& path) const {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    if (path.copy(address.sun_path, sizeof address.sun_path - 1) < path.size())
      throw std::system_error(ENAMETOOLONG, std::generic_category(), "set TMPDIR to a shorter path than " + path);
    while (call(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      if (errno != EINTR) fail("cannot use the socket " + path);
    }
  }

  void send_line(const nlohmann::ordered_json& message) const {
    const std::string line = message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
    for (std::string_view rest = line; !rest.empty();) {
      const ssize_t sent = send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) fail("cannot send a message");
      if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
    }
  }

  template <class Message>
  [[nodiscard]] Message received() const try {
    std::string line;
    for (std::array<char, 16384> piece{}; !line.ends_with('\n');) {
      const ssize_t count = recv(descriptor_, piece.data(), piece.size(), 0);
      if (count == 0) throw std::runtime_error("the other end of the socket has closed");
      if (count < 0 && errno != EINTR) fail("cannot receive a message");
      if (count > 0) line.append(piece.data(), static_cast<std::size_t>(count));
    }
    return nlohmann::ordered_json::parse(line).get<Message>();
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(formatted("a message is from another version of cacheprobe: {}", error.what()));
  }

 private:
  [[noreturn]] static void fail(const std::string& what) {
    throw std::system_error(errno, std::generic_category(), what);
  }

  int descriptor_;
};

Reply ask(const std::filesystem::path& socket, const Request& request, std::chrono::milliseconds patience) {
  const LocalSocket connection;
  connection.set_patience(patience);
  connection.attach(connect, socket);
  connection.send_line(request);
  return connection.received<Reply>();
}

struct RequestServer::State {
  // A process that dies or is stopped in the middle of a request costs that request alone.
  void serve_one() const noexcept try {
    const LocalSocket connection(accept4(listening.get(), nullptr, nullptr, SOCK_CLOEXEC));
    connection.set_patience(std::chrono::seconds(10));
    connection.send_line(answer(connection.received<Request>()));
  } catch (const std::exception&) {
    return;
  }

  LocalSocket listening;
  std::function<Reply(const Request&)> answer;
  std::atomic<bool> is_ending = false;
  std::thread thread;
};

RequestServer::RequestServer(const std::filesystem::path& socket, std::function<Reply(const Request&)> answer)
    : state_(std::make_unique<State>()) {
  state_->answer = std::move(answer);
  state_->listening.attach(bind, socket);
  if (listen(state_->listening.get(), SOMAXCONN) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot listen on " + socket.string());
  state_->thread = std::thread([&state = *state_] {
    constexpr int look_up_ms = 20;
    for (pollfd waiting{.fd = state.listening.get(), .events = POLLIN, .revents = 0}; !state.is_ending;) {
      if (poll(&waiting, 1, look_up_ms) > 0) state.serve_one();
    }
  });
}

RequestServer::~RequestServer() {
  state_->is_ending = true;
  state_->thread.join();
}

}  // namespace cacheprobe::inline core
