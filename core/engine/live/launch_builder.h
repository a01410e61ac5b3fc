#pragma once

#include "core/engine/live/device_watch.h"
#include "core/engine/record/operator_table.h"

namespace graphstep {

/// The arguments that say more of an operator's reads than its schema does, found once by their names.
struct LaunchParameters {
    LaunchParameters(const OperatorInfo& info, const c10::OperatorHandle& handle);

    bool is_pointwise;
    int dim;
    int indices;
    int training;
    /// At 0, the first argument is not read.
    int beta;
    int non_blocking;
};

/// Collects what one op reads and writes, and logs it.
class LaunchBuilder {
public:
    /// Before the op runs.
    LaunchBuilder(DeviceWatch& watch, const OperatorInfo& info, const LaunchParameters& parameters,
                  std::span<const c10::IValue> arguments);
    OpLaunch& so_far() { return launch_; }
    void finish(OperatorId called, std::span<const c10::IValue> results) &&;

private:
    void add(const c10::IValue& value, int argument, bool is_read, bool is_written);

    DeviceWatch& watch_;
    const bool is_transfer_;
    bool is_asynchronous_ = false;
    /// That of the first tensor that it reads on a GPU, and that of the first that it writes there.
    c10::Device source_{c10::kCPU};
    c10::Device target_{c10::kCPU};
    OpLaunch launch_;
};

}  // namespace graphstep
