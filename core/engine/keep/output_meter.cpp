#include "core/engine/keep/output_meter.h"

#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/aminmax.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/view_as_real.h>

#include <cmath>

#include "core/engine/keep/own_gpu_work.h"
#include "core/engine/values/compare.h"
#include "core/gpu/streams.h"

namespace graphstep {
namespace {

constexpr double no_figure = std::numeric_limits<double>::quiet_NaN();

at::Tensor measurable_values(const CapturedGraph& graph, const Port& port) {
    const Tensor& tensor = graph.run.tensors[port.tensor];
    const Memory& memory = graph.addresses[tensor.storage].memory;
    if (memory.size() == 0 || memory.device().is_cpu() || tensor.element_count() == 0) {
        return {};
    }
    // The virtual GPU's memory is the host's, whose kernels take less time to call.
    Tensor plain = tensor;
    plain.conjugate = false;
    const at::Tensor whole = view_of(
        graph.is_emulated ? memory_at(memory.bytes.mutable_data(), memory.size(), host_device) : memory,
        plain);
    const at::Tensor values = whole.is_complex() ? at::view_as_real(whole) : whole;
    const c10::ScalarType dtype = values.scalar_type();
    const bool has_kernels = values.is_floating_point()
                                 ? values.element_size() > 1
                                 : c10::isIntegralType(dtype, true) && !c10::isBarebonesUnsignedType(dtype);
    return has_kernels ? values : at::Tensor();
}

}  // namespace

OutputMeter::OutputMeter(const CapturedGraph& graph)
    : graph_(graph), ports_(plotted_outputs(graph.run)), plotted_(ports_.size()) {
    for (const Port& port : ports_) {
        values_.push_back(measurable_values(graph, port));
    }
    for (const Port& port : graph.run.outputs) {
        const at::Tensor values = measurable_values(graph, port);
        if (values.defined() && values.is_floating_point() &&
            std::ranges::count(std::span(ports_).first(plotted_), port) == 0) {
            ports_.push_back(port);
            values_.push_back(values);
        }
    }
    figures_.resize(ports_.size(), {no_figure, no_figure});
}

void OutputMeter::measure_on_host() {
    for (std::size_t port = 0; port < ports_.size(); ++port) {
        const at::Tensor& values = values_[port];
        // A sum takes less time than a range, and is finite only if every element is.
        if (port >= plotted_ && std::isfinite(values.sum().item<double>())) {
            figures_[port] = {};
        } else if (values.defined()) {
            const auto [minimum, maximum] = at::aminmax(values);
            OutputFigures& figures = figures_[port] = {minimum.item<double>(), maximum.item<double>()};
            figures.nans = std::isnan(figures.minimum) ? values.isnan().sum().item<std::int64_t>() : 0;
        }
    }
}

// Each launch costs as much as reading a megabyte, so tensors of one dtype are taken together.
at::Tensor OutputMeter::measure_on_device() {
    using Kind = Slot::Kind;
    struct Group {
        std::vector<at::Tensor> numbers;
        std::vector<Slot> slots;
        std::vector<at::Tensor> unplotted;
        std::vector<Slot> unplotted_slots;

        void add(const at::Tensor& number, Slot slot) {
            numbers.push_back(number);
            slots.push_back(slot);
        }
    };
    std::map<c10::ScalarType, Group> groups;
    for (std::size_t port = 0; port < ports_.size(); ++port) {
        const at::Tensor& values = values_[port];
        if (!values.defined()) {
            continue;
        }
        Group& group = groups[values.scalar_type()];
        if (port >= plotted_) {
            group.unplotted.push_back(values);
            group.unplotted_slots.push_back({port, Kind::magnitude});
            continue;
        }
        const auto [minimum, maximum] = at::aminmax(values);
        group.add(minimum, {port, Kind::minimum});
        group.add(maximum, {port, Kind::maximum});
        if (values.is_floating_point()) {
            groups[c10::kLong].add(values.isnan().sum(), {port, Kind::nans});
        }
    }
    slots_.clear();
    std::vector<at::Tensor> parts;
    for (auto& [dtype, group] : groups) {
        if (!group.unplotted.empty()) {
            const std::vector<at::Tensor> magnitudes = at::_foreach_norm(group.unplotted, infinity);
            for (std::size_t index = 0; index < magnitudes.size(); ++index) {
                group.add(magnitudes[index], group.unplotted_slots[index]);
            }
        }
        slots_.insert(slots_.end(), group.slots.begin(), group.slots.end());
        parts.push_back(at::stack(group.numbers).to(c10::kDouble));
    }
    return parts.size() == 1 ? parts.front() : at::cat(parts);
}

void OutputMeter::launch(StreamHandle own_stream) {
    if (graph_.is_emulated) {
        return measure_on_host();
    }
    Gpu& gpu = require_gpu();
    StreamHandle programs_stream = gpu.current_stream();
    done_ = gpu.record(programs_stream);
    if (std::ranges::none_of(values_, &at::Tensor::defined)) {
        return;
    }
    const StreamScope own(gpu, own_stream);
    gpu.wait(own_stream, done_);
    const at::Tensor numbers = measure_on_device();
    const auto bytes = static_cast<std::int64_t>(numbers.nbytes());
    pinned_ = pinned_ ? pinned_ : gpu.allocate(bytes, true);
    gpu.copy(pinned_.get(), numbers.const_data_ptr(), bytes, own_stream);
    done_ = gpu.record(own_stream);
    gpu.wait(programs_stream, done_);
}

const std::vector<OutputFigures>& OutputMeter::read() {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
        const double number = static_cast<const double*>(pinned_.get())[index];
        OutputFigures& figures = figures_[slots_[index].port];
        switch (slots_[index].kind) {
            case Slot::Kind::minimum:
                figures.minimum = number;
                break;
            case Slot::Kind::maximum:
                figures.maximum = number;
                break;
            case Slot::Kind::nans:
                figures.nans = static_cast<std::int64_t>(number);
                break;
            case Slot::Kind::magnitude:
                figures = {-number, number, std::isnan(number) ? 1 : 0};
                break;
        }
    }
    return figures_;
}

}  // namespace graphstep
