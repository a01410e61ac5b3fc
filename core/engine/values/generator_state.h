#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>

#include <cstring>
#include <mutex>

namespace graphstep {

inline at::Tensor state_of(at::Generator generator) {
    const std::scoped_lock lock(generator.mutex());
    return generator.get_state();
}

inline void set_state(at::Generator generator, const at::Tensor& state) {
    const std::scoped_lock lock(generator.mutex());
    generator.set_state(state);
}

inline bool same_state(const at::Tensor& left, const at::Tensor& right) {
    return left.nbytes() == right.nbytes() &&
           std::memcmp(left.const_data_ptr(), right.const_data_ptr(), left.nbytes()) == 0;
}

}  // namespace graphstep
