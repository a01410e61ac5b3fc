#include "core/engine/distributed/rank_log_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <csignal>

#include "core/base/hash.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"
#include "core/log/rank_log_file.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

int log_descriptor = -1;
/// A data loader's workers are forks, and inherit the signal handler.
pid_t log_owner = 0;

/// A log that cannot be written must not stop the program.
void append_to_log(std::string_view text) {
    [[maybe_unused]] const auto written = ::write(log_descriptor, text.data(), text.size());
}

/// It allocates nothing. The signal's default action is back in force when it runs.
void log_fatal_signal(int signal) {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    std::array<char, 128> line{};
    const auto end =
        fmt::format_to_n(line.data(), line.size(),
                         "{{\"ending\":{{\"kind\":\"signal\",\"signal\":{},\"time_ns\":{}{:09}}}}}\n", signal,
                         now.tv_sec, now.tv_nsec);
    if (::getpid() == log_owner) {
        append_to_log({line.data(), end.out});
    }
    std::raise(signal);
}

/// The tensors whose dtypes and shapes must be the same in every rank.
std::vector<std::string> agreed_tensors(const CollectiveCall& call) {
    const std::string& kind = call.exchange.kind;
    const bool by_inputs = call.outputs.empty() || kind == "reduce_scatter" || kind == "gather";
    const std::vector<at::Tensor>& tensors = by_inputs ? call.inputs : call.outputs;
    std::vector<std::string> texts;
    for (const at::Tensor& tensor : tensors) {
        const std::string dtype(dtype_name(tensor.scalar_type()));
        if (kind == "all_to_all" &&
            (tensors.size() > 1 || call.call.find("split_sizes") != std::string::npos)) {
            return {dtype};
        }
        // A number and a tensor of one element are taken for each other everywhere, and messages are often
        // received flat.
        texts.push_back(tensor_text({.dtype = dtype,
                                     .sizes = tensor.dim() == 0 || call.exchange.is_point_to_point()
                                                  ? std::vector{tensor.numel()}
                                                  : tensor.sizes().vec()}));
    }
    return texts;
}

}  // namespace

RankLogWriter::RankLogWriter(const std::filesystem::path& file) {
    log_descriptor = ::open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    log_owner = ::getpid();
    for (const int signal : {SIGTERM, SIGHUP, SIGABRT, SIGSEGV, SIGBUS}) {
        if (struct sigaction action{};
            ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
            action.sa_handler = log_fatal_signal;
            action.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER);
            ::sigaction(signal, &action, nullptr);
        }
    }
}

RankLogWriter::~RankLogWriter() {
    ::close(std::exchange(log_descriptor, -1));
}

void RankLogWriter::add(const CollectiveCall& call, const std::vector<Frame>& stack) {
    std::string lines;
    const auto [known_stack, new_stack] = stacks_.try_emplace(stack, static_cast<int>(stacks_.size()));
    if (new_stack) {
        lines += rank_log_line("stack", stack);
    }
    const std::size_t tag = call.call.find("tag=");
    const CollectiveSite site{call.exchange, tag == std::string::npos ? "" : call.call.substr(tag),
                              agreed_tensors(call), known_stack->second};
    const auto [known_site, new_site] =
        sites_.try_emplace(rank_log_line("site", site), static_cast<int>(sites_.size()));
    append_to_log(fmt::format("{}{}{}\n", lines, new_site ? known_site->first : "", known_site->second));
    ++calls_;
}

std::uint64_t fingerprint(const std::vector<at::Tensor>& tensors) {
    const DirectDispatch direct;
    std::uint64_t hash = 0;
    for (const at::Tensor& tensor : tensors) {
        const at::Tensor packed = tensor.cpu().resolve_conj().resolve_neg().contiguous();
        hash = mix(hash, std::hash<std::string_view>()(
                             {static_cast<const char*>(packed.const_data_ptr()), packed.nbytes()}));
    }
    return hash;
}

}  // namespace graphstep
