#include "core/engine/values/settings.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <fstream>

#include "core/base/installation.h"
#include "core/base/text.h"
#include "core/engine/values/device.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

constexpr int most_threads = 1024;

std::string processor_name() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        if (line.starts_with("model name")) {
            return std::string(trimmed(std::string_view(line).substr(line.find(':') + 1)));
        }
    }
    return "an unnamed CPU";
}

struct CudaSwitch {
    const char* name;
    bool (*read)(const at::Context&);
    void (*write)(at::Context&, bool);
};

template <at::Float32Op Op>
constexpr CudaSwitch tf32_switch(const char* name) {
    using Precision = at::Float32Precision;
    return {name,
            [](const at::Context& context) {
                return context.float32Precision(at::Float32Backend::CUDA, Op) == Precision::TF32;
            },
            [](at::Context& context, bool on) {
                context.setFloat32Precision(at::Float32Backend::CUDA, Op,
                                            on ? Precision::TF32 : Precision::IEEE);
            }};
}

constexpr std::array cuda_switches{
    CudaSwitch{"cudnn", [](const at::Context& context) { return context.userEnabledCuDNN(); },
               [](at::Context& context, bool on) { context.setUserEnabledCuDNN(on); }},
    CudaSwitch{"cudnn_benchmark", [](const at::Context& context) { return context.benchmarkCuDNN(); },
               [](at::Context& context, bool on) { context.setBenchmarkCuDNN(on); }},
    CudaSwitch{"cudnn_deterministic", [](const at::Context& context) { return context.deterministicCuDNN(); },
               [](at::Context& context, bool on) { context.setDeterministicCuDNN(on); }},
    tf32_switch<at::Float32Op::MATMUL>("tf32_matmul"),
    tf32_switch<at::Float32Op::CONV>("tf32_conv"),
    tf32_switch<at::Float32Op::RNN>("tf32_rnn"),
};

}  // namespace

void note_gpu(Capture& capture) {
    note_gpu(capture.environment, require_gpu());
    capture.options.emulated = !why_gpu_is_virtual().empty();
}

void note_gpu(Environment& environment, Gpu& gpu) {
    const GpuFacts facts = gpu.facts();
    environment.gpu = fmt::format("{} ({})", facts.name, bytes_text(facts.memory_bytes));
    environment.cuda = fmt::format("{}, driver for {}", facts.runtime, facts.driver);
    for (const CudaSwitch& entry : cuda_switches) {
        environment.cuda_settings[entry.name] = entry.read(at::globalContext());
    }
}

void note_settings(Environment& environment) {
    environment.graphstep = version();
    environment.processor = processor_name();
    environment.threads = at::get_num_threads();
    environment.default_dtype = dtype_name(c10::get_default_dtype_as_scalartype());
    environment.deterministic = at::globalContext().deterministicAlgorithms();
}

void apply_settings(const Environment& environment) {
    // Reductions split their work by thread, so the count decides how they round.
    if (const int threads = std::clamp(environment.threads, 1, most_threads);
        threads != at::get_num_threads()) {
        at::set_num_threads(threads);
    }
    c10::set_default_dtype(c10::scalarTypeToTypeMeta(dtype_named(environment.default_dtype)));
    at::globalContext().setDeterministicAlgorithms(environment.deterministic, true);
    for (const CudaSwitch& entry : cuda_switches) {
        // PyTorch has an older and a newer way to set TF32, and objects to a mixture, so it is left alone if
        // it can be.
        if (const auto saved = environment.cuda_settings.find(entry.name);
            saved != environment.cuda_settings.end() && saved->second != entry.read(at::globalContext())) {
            entry.write(at::globalContext(), saved->second);
        }
    }
}

}  // namespace graphstep
