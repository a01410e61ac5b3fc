// libFuzzer's entry points. It leaves flags with two dashes alone: --target=NAME, --cpu-seconds=N, and
// --seeds=FOLDER, which is filled with the target's seeds.
#include <csignal>
#include <ctime>
#include <optional>

#include "core/base/files.h"
#include "core/base/text.h"
#include "tests/fuzz/targets/mutator.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using namespace graphstep;

struct Campaign {
    FuzzTarget target;
    Mutator mutator;
    /// libFuzzer's own limit counts wall time, which says little on a busy machine.
    std::optional<std::int64_t> cpu_seconds;
};
std::optional<Campaign> campaign;

std::string_view flag_value(std::span<char*> arguments, std::string_view prefix) {
    for (const std::string_view argument : arguments) {
        if (argument.starts_with(prefix)) {
            return argument.substr(prefix.size());
        }
    }
    return {};
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** values) {
    const std::span arguments(*values, *count);
    try {
        const FuzzTarget target = fuzz_target_named(flag_value(arguments, "--target="));
        if (const std::filesystem::path folder = flag_value(arguments, "--seeds="); !folder.empty()) {
            for (std::size_t index = 0; index < target.seeds.size(); ++index) {
                write_file(folder / fmt::format("seed-{}", index), target.seeds[index]);
            }
        }
        campaign.emplace(target, Mutator(target, std::random_device()()),
                         parse_integer(flag_value(arguments, "--cpu-seconds=")));
    } catch (const InputError& error) {
        fmt::print(stderr, "fuzzer: {}\n", error.what());
        std::exit(2);
    }
    return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned int seed) {
    if (campaign->cpu_seconds && std::clock() / CLOCKS_PER_SEC >= *campaign->cpu_seconds) {
        std::raise(SIGUSR1);  // libFuzzer then prints its figures and ends
    }
    if (seed % 3 == 0) {
        return LLVMFuzzerMutate(data, size, most);
    }
    std::string text(data, data + size);
    campaign->mutator.mutate(text);
    return text.copy(reinterpret_cast<char*>(data), most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    campaign->target.accepts({reinterpret_cast<const char*>(data), size});
    return 0;
}
