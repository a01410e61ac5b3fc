#include "core/engine/live/launch_builder.h"

#include "core/base/text.h"
#include "core/engine/live/pinned_memory.h"
#include "core/engine/values/each_tensor.h"
#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

/// See `OpLaunch::dims`.
std::int64_t dims_of(const OperatorInfo& info, const LaunchParameters& parameters,
                     std::span<const c10::IValue> arguments) {
    if (info.description.kernel ||
        (parameters.dim == no_id && parameters.indices == no_id && parameters.training == no_id)) {
        return 0;
    }
    std::int64_t rank = -1;
    each_tensor(arguments.front(), [&](const at::Tensor& tensor) { rank = rank < 0 ? tensor.dim() : rank; });
    rank += info.description.name == "aten::stack" ? 1 : 0;
    std::int64_t dims = 0;
    const auto add = [&](std::int64_t dim) {
        dim += dim < 0 ? rank : 0;
        dims |= dim >= 0 && dim < std::int64_t{most_logged_dims} ? std::int64_t{1} << dim : 0;
    };
    if (parameters.dim != no_id && arguments[parameters.dim].isInt()) {
        add(arguments[parameters.dim].toInt());
    } else if (parameters.dim != no_id && arguments[parameters.dim].isIntList()) {
        std::ranges::for_each(arguments[parameters.dim].toDimVector(), add);
    } else if (parameters.indices != no_id && arguments[parameters.indices].isList()) {
        const c10::ArrayRef<c10::IValue> indices = arguments[parameters.indices].toListRef();
        for (std::int64_t dim = 0; dim < std::ssize(indices); ++dim) {
            each_tensor(indices[dim], [&](const at::Tensor& /*index*/) { add(dim); });
        }
    } else if (parameters.training != no_id && arguments[parameters.training].isBool() &&
               arguments[parameters.training].toBool()) {
        // Batch norm then takes its statistics over all but the channels.
        for (std::int64_t dim = 0; dim < rank; dim += dim == 0 ? 2 : 1) {
            add(dim);
        }
    }
    return dims;
}

std::string numbers_of(const Operator& called, std::span<const c10::IValue> arguments) {
    std::string text;
    for (std::size_t position = 0; called.kernel && position < arguments.size(); ++position) {
        if (const c10::IValue& value = arguments[position]; !value.isTensor()) {
            text += fmt::format("{}{}={}", text.empty() ? "" : ", ", called.parameters[position],
                                value.isInt()      ? std::to_string(value.toInt())
                                : value.isDouble() ? fmt::to_string(value.toDouble())
                                                   : index_text(value.toIntVector()));
        }
    }
    return text;
}

}  // namespace

LaunchParameters::LaunchParameters(const OperatorInfo& info, const c10::OperatorHandle& handle)
    : is_pointwise(handle.hasTag(at::Tag::pointwise)),
      dim(info.description.parameter("dim")),
      indices(info.description.parameter("indices")),
      training(info.description.name.ends_with("batch_norm") ? info.description.parameter("training")
                                                             : no_id),
      beta(info.built_in && !info.description.kernel && info.description.parameter("alpha") != no_id
               ? info.description.parameter("beta")
               : no_id),
      non_blocking(info.transfers ? info.description.parameter("non_blocking") : no_id) {}

LaunchBuilder::LaunchBuilder(DeviceWatch& watch, const OperatorInfo& info, const LaunchParameters& parameters,
                             std::span<const c10::IValue> arguments)
    : watch_(watch),
      is_transfer_(info.transfers),
      is_asynchronous_(parameters.non_blocking != no_id && arguments[parameters.non_blocking].toBool()),
      launch_{.is_pointwise = parameters.is_pointwise,
              .dims = dims_of(info, parameters, arguments),
              .numbers = numbers_of(info.description, arguments)} {
    const bool flag = info.hidden_write_flag != no_id && arguments[info.hidden_write_flag].toBool();
    const bool ignores_first = parameters.beta != no_id && arguments[parameters.beta].isScalar() &&
                               arguments[parameters.beta].toScalar().equal(0);
    for (int position = 0; position < std::ssize(arguments); ++position) {
        const OperatorInfo::Parameter& parameter = info.parameters[position];
        add(arguments[position], position, parameter.read && (position > 0 || !ignores_first),
            parameter.written || (parameter.written_if_flag && flag));
    }
}

void LaunchBuilder::add(const c10::IValue& value, int argument, bool is_read, bool is_written) {
    each_tensor(value, [&](const at::Tensor& tensor) {
        if (c10::Device& device = is_read ? source_ : target_;
            tensor.is_cuda() && !device.is_cuda() && (is_read || is_written)) {
            device = tensor.device();
        }
        if (is_opaque(tensor) || tensor.numel() == 0 || !(is_read || is_written)) {
            return;
        }
        if (is_asynchronous_) {
            watch_.note_if_pinned(tensor);
        }
        ByteRange range = watch_.range_of(tensor);
        range.argument = argument;
        if (is_read) {
            launch_.reads.push_back(range);
        }
        // An op that works in place also returns what it has written.
        const auto is_same = [&](const ByteRange& other) {
            return other.allocation == range.allocation && other.offset == range.offset &&
                   other.sizes == range.sizes;
        };
        if (is_written && (argument != no_id || std::ranges::none_of(launch_.writes, is_same))) {
            launch_.writes.push_back(range);
        }
    });
}

void LaunchBuilder::finish(OperatorId called, std::span<const c10::IValue> results) && {
    for (const c10::IValue& result : results) {
        add(result, no_id, false, true);
    }
    launch_.operator_id = called;
    std::tie(launch_.stream, launch_.graph) = watch_.launch_target(source_.is_cuda() ? source_ : target_);
    if (is_asynchronous_ && !source_.is_cuda() && target_.is_cuda() && !launch_.reads.empty() &&
        launch_.reads.front().allocation != 0) {
        note_upload(watch_, launch_.reads.front(), launch_.graph);
    }
    // A copy between two GPUs runs on the source's stream, and the target's waits on either side of it.
    const StreamId stream = launch_.stream;
    const StreamId peer = is_transfer_ && source_.is_cuda() && target_.is_cuda() && source_ != target_
                              ? watch_.launch_target(target_).first
                              : no_id;
    if (peer != no_id) {
        watch_.note_wait_between(stream, peer);
    }
    watch_.log.append(std::move(launch_));
    if (peer != no_id) {
        watch_.note_wait_between(peer, stream);
    }
}

}  // namespace graphstep
