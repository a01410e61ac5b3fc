#pragma once

#include "core/log/codec.h"

// The stored fields of what captures and events both hold: mostly symbols. See codec.h.
namespace graphstep {

constexpr CompiledKernel::Language last_value(CompiledKernel::Language /*any*/) {
    return CompiledKernel::Language::cpp;
}

auto fields(MaybeConst<KernelParameter> auto& parameter) {
    return std::tie(parameter.type, parameter.is_read, parameter.is_written);
}

auto fields(MaybeConst<CompiledKernel> auto& kernel) {
    return std::tie(kernel.language, kernel.parameters, kernel.source, kernel.constants, kernel.fused_lines,
                    kernel.ir, kernel.launcher, kernel.eager);
}

auto fields(MaybeConst<Operator> auto& called) {
    return std::tie(called.name, called.overload, called.parameters, called.kernel);
}

auto fields(MaybeConst<Frame> auto& frame) {
    return std::tie(frame.file, frame.line, frame.function, frame.library);
}

auto fields(MaybeConst<StackNode> auto& node) {
    return std::tie(node.parent, node.frame);
}

auto fields(MaybeConst<Module> auto& module) {
    return std::tie(module.path, module.type);
}

auto fields(MaybeConst<OutputFigures> auto& figures) {
    return std::tie(figures.minimum, figures.maximum, figures.nans);
}

auto fields(MaybeConst<Symbols> auto& symbols) {
    return std::tie(symbols.operators, symbols.frames, symbols.stacks, symbols.modules);
}

}  // namespace graphstep
