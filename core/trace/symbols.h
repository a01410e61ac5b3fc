#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/trace/ids.h"

namespace graphstep {

struct Frame {
    std::string file;
    int line = 0;
    std::string function;
    /// Inside PyTorch or torchvision.ops, where the user is not expected to make changes.
    bool library = false;

    /// "model.py:88"
    std::string short_location() const;
    auto operator<=>(const Frame&) const = default;
};

/// Installed code, as opposed to code that the user can edit.
bool is_installed(const Frame& frame);
/// Neither installed, nor a script that pip has written, nor generated as a dataclass's `__init__` is.
bool is_own_code(const Frame& frame);
/// The installed package that it is in, such as "transformers", or nothing.
std::string package_of(const Frame& frame);

/// A kernel of Triton's or Inductor's is recorded as an operator of this namespace.
inline constexpr std::string_view kernel_namespace = "compiled::";

struct KernelParameter {
    /// "int", "float", or a tensor's dtype.
    std::string type;
    bool is_read = false;
    bool is_written = false;
    bool operator==(const KernelParameter&) const = default;
};

/// All its texts are code, which runs from a file only if the user allows it.
struct CompiledKernel {
    enum class Language { triton, cpp };
    Language language = Language::triton;
    /// Those of its operator, whose last one is the grid and is not among these.
    std::vector<KernelParameter> parameters;
    /// With the functions and constants that it uses.
    std::string source;
    /// "XBLOCK=128, num_warps=4"
    std::string constants;
    /// The user's lines that Inductor has fused into it.
    std::vector<Frame> fused_lines;
    /// For Triton, what core/triton runs.
    std::string ir;
    /// Python that defines `launch`, with the operator's parameters, from `KERNEL_SOURCE`. It may be empty.
    std::string launcher;
    /// Python that defines `eager`, which computes the same with PyTorch's ops. It may be empty.
    std::string eager;
    bool operator==(const CompiledKernel&) const = default;
};

struct Operator {
    std::string name;      ///< "aten::add"
    std::string overload;  ///< "Tensor", or empty
    std::vector<std::string> parameters;
    std::optional<CompiledKernel> kernel;

    /// "aten::add.Tensor"
    std::string full_name() const;
    /// "add" for ATen's operators, and likewise for kernels. Others keep their namespace.
    std::string_view short_name() const;
    /// The position of a parameter, or `no_id`.
    int parameter(std::string_view parameter_name) const;
    bool operator==(const Operator&) const = default;
};

/// Stacks share their outer frames, so they are stored as a tree. A parent precedes its children.
struct StackNode {
    StackId parent = no_id;
    FrameId frame = no_id;
    bool operator==(const StackNode&) const = default;
};

struct Module {
    std::string path;  ///< "layer1.0.conv1"; empty for the model itself
    std::string type;  ///< "Conv2d"
    bool operator==(const Module&) const = default;
};

/// The names that the runs of one capture share. Equal ids mean the same thing in every run.
struct Symbols {
    std::vector<Operator> operators;
    std::vector<Frame> frames;
    std::vector<StackNode> stacks;
    std::vector<Module> modules;

    /// Outermost first.
    std::vector<Frame> frames_of(StackId stack) const;
    bool has_kernels() const;
    bool operator==(const Symbols&) const = default;
};

/// The innermost frame outside the libraries, else the innermost frame, else null.
const Frame* user_frame(const std::vector<Frame>& stack);
const Frame* user_frame(std::vector<Frame>&& stack) = delete;
const Frame* user_frame(const Symbols& symbols, StackId stack);

}  // namespace graphstep
