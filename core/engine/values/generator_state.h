#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>

#include <cstring>
#include <functional>
#include <mutex>

#include "core/trace/run.h"

namespace graphstep {

/// Where an op would draw random numbers, in a run on `run_device`.
c10::Device generator_device(const Op& op, c10::Device run_device);
bool passes_generator(const Op& op);
const at::Generator& default_generator(c10::Device device);
at::Generator new_generator(c10::Device device);

inline at::Tensor state_of(at::Generator generator) {
    const std::scoped_lock lock(generator.mutex());
    return generator.get_state();
}

/// After a CUDA generator has been seeded or set, cuDNN's next RNN makes its dropout state anew, which waits
/// for the device and so breaks a capture. What `action` does to the generator does not count as that.
void keeping_rnn_dropout_state(const at::Generator& generator, const std::function<void()>& action);
/// Keeps the RNNs' dropout state.
void set_state(at::Generator generator, const at::Tensor& state);

inline bool same_state(const at::Tensor& left, const at::Tensor& right) {
    return left.nbytes() == right.nbytes() &&
           std::memcmp(left.const_data_ptr(), right.const_data_ptr(), left.nbytes()) == 0;
}

}  // namespace graphstep
