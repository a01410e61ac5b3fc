#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <mutex>

#include "core/protocol/framing.h"

namespace graphstep {

/// Thrown out of a request that the client has cancelled.
struct Cancelled {};

/// The engine's end of the protocol. A thread of its own reads, so that a busy engine still hears of
/// cancellations, and ends the process if the client goes away in the middle of a request.
/// It must live as long as the process.
class Channel {
public:
    Channel(int input, int output);

    /// Nothing once the client has closed its end.
    std::optional<Json> next_request();
    /// Ends the current request. `body` is given its id.
    void reply(Json body, std::string payload = {});
    void send(const Message& message);

    /// Throws `Cancelled` if the current request is. Frequent reports of one stage are thinned out.
    void progress(const std::string& stage, double fraction);
    /// The file is removed if the client goes away before the reply.
    void set_staged_file(const std::filesystem::path& path);

private:
    void listen();

    int input_;
    int output_;
    std::mutex mutex_;
    std::mutex output_mutex_;
    std::condition_variable changed_;
    std::deque<Json> requests_;
    bool closed_ = false;
    /// 0 between requests.
    std::atomic<std::int64_t> current_id_ = 0;
    std::atomic<std::int64_t> cancelled_id_ = -1;
    std::filesystem::path staged_file_;
    std::string last_stage_;
    std::int64_t last_progress_ns_ = 0;
};

}  // namespace graphstep
