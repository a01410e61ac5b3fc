#include "core/engine/check/watchdog.h"

#include <unistd.h>

#include <array>
#include <future>

#include "core/base/clock.h"
#include "core/base/free_memory.h"

namespace graphstep {
namespace {

using namespace std::chrono_literals;

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
constexpr std::size_t signal_stack_bytes = 256 << 10;
constexpr long poll_ns = 50'000'000;
constexpr unsigned seconds_to_save = 120;

Watchdog* instance = nullptr;
pid_t watched_process = 0;

/// Where the model is, or nothing to let it go on. A thread that holds the interpreter for good gives no
/// stack.
std::optional<std::vector<Frame>> ask_for_stack(Program& program, bool unless_debugged) {
    auto answer = std::make_shared<std::promise<std::optional<std::vector<Frame>>>>();
    auto future = answer->get_future();
    std::thread([&program, unless_debugged, answer] {
        answer->set_value(program.freeze(unless_debugged));
    }).detach();
    return future.wait_for(2s) == std::future_status::ready ? future.get() : std::vector<Frame>();
}

}  // namespace

Watchdog::Watchdog(Program& program, std::function<void(const CrashOrTimeout&)> save_and_exit)
    : program_(program),
      save_and_exit_(std::move(save_and_exit)),
      signal_stack_(signal_stack_bytes),
      earlier_actions_(fatal_signals.size()) {
    if (!save_and_exit_) {
        return;
    }
    instance = this;
    watched_process = ::getpid();
    ::sem_init(&wake_, 0, 0);
    // A stack overflow leaves no room for a handler on the thread's own stack.
    const stack_t stack{.ss_sp = signal_stack_.data(), .ss_flags = 0, .ss_size = signal_stack_.size()};
    ::sigaltstack(&stack, &earlier_stack_);
    struct sigaction action{};
    action.sa_handler = &Watchdog::on_signal;
    action.sa_flags = SA_ONSTACK;
    for (std::size_t index = 0; index < fatal_signals.size(); ++index) {
        ::sigaction(fatal_signals[index], &action, &earlier_actions_[index]);
    }
    thread_ = std::thread([this] { watch(); });
}

Watchdog::~Watchdog() {
    if (!save_and_exit_) {
        return;
    }
    stopping_ = true;
    ::sem_post(&wake_);
    thread_.join();
    for (std::size_t index = 0; index < fatal_signals.size(); ++index) {
        ::sigaction(fatal_signals[index], &earlier_actions_[index], nullptr);
    }
    ::sigaltstack(&earlier_stack_, nullptr);
    ::sem_destroy(&wake_);
    instance = nullptr;
}

void Watchdog::allow(double seconds) {
    allowance_ns_ = static_cast<std::int64_t>(seconds * 1e9);
    deadline_ns_ = seconds > 0 ? now_ns() + allowance_ns_ : 0;
}

void Watchdog::on_signal(int signal) {
    // The rescue itself may crash on a damaged heap, and a forked child has no watchdog.
    if (::getpid() == watched_process && std::this_thread::get_id() != instance->thread_.get_id()) {
        if (instance->signal_.exchange(signal) == 0) {
            instance->program_.yield_after_crash();
            ::sem_post(&instance->wake_);
        }
        for (unsigned left = seconds_to_save; left > 0;) {
            left = ::sleep(left);
        }
    }
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

void Watchdog::watch() {
    while (!stopping_) {
        timespec until{};
        ::clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + poll_ns) / 1'000'000'000;
        until.tv_nsec = (until.tv_nsec + poll_ns) % 1'000'000'000;
        ::sem_timedwait(&wake_, &until);
        const int signal = signal_;
        const std::int64_t deadline = deadline_ns_;
        // The recorder stops a loop of ops sooner. This is for one that only Python runs.
        const bool is_short_of_memory =
            signal == 0 && deadline != 0 && free_memory_bytes() < memory_reserve_bytes / 2;
        if (signal == 0 && !is_short_of_memory && (deadline == 0 || now_ns() < deadline)) {
            continue;
        }
        if (std::optional<std::vector<Frame>> stack = ask_for_stack(program_, signal == 0)) {
            save_and_exit_({signal, std::move(*stack), is_short_of_memory});
        }
        deadline_ns_ = now_ns() + allowance_ns_;
    }
}

}  // namespace graphstep
