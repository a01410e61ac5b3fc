// Runs this machine's `graphstep run` for a client, and sends its captures and its report as they change.

#include <spdlog/spdlog.h>
#include <sys/wait.h>

#include <future>

#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/protocol/child_process.h"
#include "core/remote/relayed_process.h"
#include "core/remote/serve_link.h"
#include "core/run/run_report.h"

namespace graphstep {
namespace {

/// This machine's folder for one run.
class RunSender {
public:
    RunSender(Link& link, const HostCopies& copies, const Json& order)
        : link_(link),
          remote_(order.at("host")),
          taken_(order.at("taken")),
          temporary_(copies.folder()),
          folder_(copies.new_folder()) {
        // So that each capture gets the name that it will have on the client.
        for (const std::string& name : taken_) {
            std::ofstream(folder_ / std::filesystem::path(name).filename());
        }
    }

    /// It stays if it holds something that the client lacks.
    ~RunSender() {
        std::error_code ignored;
        for (const std::string& name : taken_) {
            std::filesystem::remove(folder_ / std::filesystem::path(name).filename(), ignored);
        }
        if (complete && !has_tensors_) {
            std::filesystem::remove_all(folder_, ignored);
        }
        std::filesystem::remove(folder_, ignored);
    }

    const std::filesystem::path& folder() const { return folder_; }
    bool has_tensors() const { return has_tensors_; }

    /// The files go first, so that the client's report never lists one that it lacks.
    void ship() {
        const std::filesystem::path file = folder_ / run_report_name;
        if (!std::filesystem::exists(file)) {
            return;
        }
        const Stamp stamp = stamp_of(file);
        if (stamp != shipped_[file]) {
            report_ = parse_json(read_file(file));
        }
        for (const Json& capture : report_.at("captures")) {
            ship_capture(folder_ / std::filesystem::path(capture.at("file").get<std::string>()).filename());
        }
        if (std::exchange(shipped_[file], stamp) != stamp) {
            for (const Json& rank : report_.at("ranks")) {
                const auto log = std::filesystem::path(rank.at("log").get<std::string>()).filename();
                link_.send_file(folder_ / log, log);
            }
            link_.send_in_turn({{{"type", "report"}, {"report", report_}}});
        }
    }

    bool complete = false;

private:
    using Stamp = std::pair<std::filesystem::file_time_type, std::uintmax_t>;

    static Stamp stamp_of(const std::filesystem::path& file) {
        return {std::filesystem::last_write_time(file), std::filesystem::file_size(file)};
    }

    void ship_capture(const std::filesystem::path& whole) {
        if (const Stamp stamp = stamp_of(whole); stamp != shipped_[whole]) {
            const std::filesystem::path light = temporary_.path() / "light";
            has_tensors_ |= write_for_client(whole, remote_, light);
            link_.send_file(light, whole.filename());
            shipped_[whole] = stamp;
        }
    }

    Link& link_;
    Remote remote_;
    std::vector<std::string> taken_;
    TemporaryFolder temporary_;
    std::filesystem::path folder_;
    std::map<std::filesystem::path, Stamp> shipped_;
    Json report_;
    bool has_tensors_ = false;
};

/// The order's payload holds its variables, then graphstep's own words, then the program's, each ended by a
/// zero.
std::vector<std::string> words_of(const Message& order) {
    std::vector<std::string> words;
    for (std::size_t at = 0; at < order.payload.size(); at += words.back().size() + 1) {
        words.emplace_back(order.payload.c_str() + at);
    }
    return words;
}

void run_for_client(Link& link, const HostCopies& copies, const std::string& python, const Message& order) {
    RunSender shipper(link, copies, order.body);
    const std::string output = std::filesystem::proximate(shipper.folder());
    // A command that ssh starts has no environment activated, so `python` would not be the one that was
    // named.
    const char* path = std::getenv("PATH");
    std::map<std::string, std::string> variables{
        {"PATH", fmt::format("{}:{}", std::filesystem::path(python).parent_path().string(),
                             path == nullptr ? "/usr/bin:/bin" : path)}};
    std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"), "run",
                                     "--output=" + output};
    int assignments = order.body.at("variables");
    for (const std::string& word : words_of(order)) {
        if (const std::size_t equals = word.find('='); assignments-- > 0) {
            variables[word.substr(0, equals)] = from_home(word.substr(equals + 1));
        } else {
            command.push_back(word.starts_with("~/") ? from_home(word) : word);
        }
    }
    RelayedProcess process(link, command, variables,
                           {order.body.at("terminal"), order.body.at("rows"), order.body.at("columns")},
                           {output, order.body.at("output")});

    std::promise<void> program_ended;
    std::future<void> shipping = std::async(std::launch::async, [&, ended = program_ended.get_future()] {
        while (ended.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
            try {
                shipper.ship();
            } catch (const std::exception& error) {
                spdlog::debug("a capture is sent later: {}", error.what());
            }
        }
        shipper.ship();
    });
    std::optional<int> status;
    const ScopeExit stop_shipping([&] { status ? void() : program_ended.set_value(); });
    while (shipping.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
        if (const std::optional<Message> message = hear_client(link, process.feed())) {
            process.take(*message);
        }
        if (!status && process.ending()) {
            status = process.ending();
            program_ended.set_value();
        }
    }
    shipping.get();
    if (!WIFEXITED(*status)) {
        throw InputError("graphstep run {}", ending_text(false, WTERMSIG(*status)));
    }
    link.send({{{"type", "exited"},
                {"status", WEXITSTATUS(*status)},
                {"kept", shipper.has_tensors() ? shipper.folder() : ""}}});
    while (true) {
        const std::optional<Message> message = hear_client(link);
        shipper.complete |= message && message->body.at("type") == "received";
    }
}

}  // namespace

void serve_run(Link& link, const HostCopies& copies, const std::string& python) {
    link.send({{{"type", "ready"}}});
    while (true) {
        if (const std::optional<Message> order = hear_client(link)) {
            run_for_client(link, copies, python, *order);
        }
    }
}

}  // namespace graphstep
