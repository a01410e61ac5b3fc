#include "core/engine/debug/op_script.h"

#include <ATen/Parallel.h>
#include <spdlog/fmt/ranges.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "core/analysis/operands.h"
#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "core/debugger/geometry.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/generator_state.h"
#include "core/engine/values/names.h"
#include "core/report/python_text.h"
#include "core/trace/collective.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// Kernels choose their path by how their operands are aligned.
constexpr std::int64_t memory_alignment = 64;

constexpr std::string_view script_template =
    R"py("""Reproduces one op of a graphstep capture. Exits with 1 unless its results are the replay's, bit for bit."""

import base64
import functools
import importlib
import runpy
import sys

import torch

OP = {op}
SOURCE = {source}
CAPTURED_WITH = {torch}
RAISED_IN_REPLAY = {raised}
{kernel}

def call():
    """Calls the op, and returns what is to be compared."""
{imports}    torch.set_num_threads({threads})
    torch.set_default_dtype(torch.{default_dtype})
    torch.use_deterministic_algorithms({deterministic}, warn_only=True)
    torch.backends.mkldnn.enabled = {onednn}
{cuda_settings}    args = [
{args}    ]
    kwargs = {{
{kwargs}    }}
{seed}    with {modes}:
        result = {callee}(*args, **kwargs)
    results = tensors_in(result)
    if not results and result is not None:
        print("returned", result)
    return [
{checks}    ]


@functools.cache
def memory(name):
    data = bytearray(base64.b64decode(DATA[name]))
    values = torch.frombuffer(data, dtype=torch.uint8).clone() if data else torch.empty(0, dtype=torch.uint8)
    return values.to("cuda") if name.endswith(" on the GPU") else values


def view(name, dtype, sizes, strides, offset):
    return memory(name).new_empty(0, dtype=dtype).set_(memory(name).untyped_storage(), offset, sizes, strides)


def tensors_in(value):
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def bits(tensor):
    values = tensor.detach().resolve_conj().resolve_neg()
    return torch.empty(values.shape, dtype=values.dtype).copy_(values).reshape(-1).view(torch.uint8)


def main():
    print(OP, "at", SOURCE)
    print("captured with PyTorch", CAPTURED_WITH, "and now running on", torch.__version__)
    same = RAISED_IN_REPLAY is None
    for name, actual, expected in call():
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            print(f"{{name}}: is {{actual.dtype}} {{list(actual.shape)}}, not {{expected.dtype}} {{list(expected.shape)}}")
            same = False
        elif torch.equal(bits(actual), bits(expected)):
            print(f"{{name}}: the same as in the replay")
        else:
            distance = (actual.detach().to("cpu", torch.cdouble) - expected.to(torch.cdouble)).abs().max()
            print(f"{{name}}: differs from the replay by up to {{distance:.3g}}")
            same = False
    if RAISED_IN_REPLAY:
        print("It ran here, but in the replay", RAISED_IN_REPLAY)
    return 0 if same else 1


DATA = {{
)py";

class OpScript {
public:
    /// `after` is null if the op failed.
    OpScript(const Replayer& before, const Replayer* after, const c10::OperatorHandle& handle)
        : before_(before),
          after_(after),
          run_(before.plan().run()),
          op_(run_.ops[before.position()]),
          handle_(handle) {
        // Only what the op can reach is kept: a slice of a large cache stays small. An op that takes an
        // offset as a number, or a pointer, needs its whole storage.
        const bool trim = op_.kind == OpKind::work && !kernel() &&
                          handle.schema().name().find("as_strided") == std::string::npos;
        for (const TensorId id : tensor_ids(op_.arguments)) {
            const Tensor& tensor = run_.tensors[id];
            if (run_.storages[tensor.storage].opaque || !before.has_value(id)) {
                throw InputError(
                    "the op takes a sparse, nested or quantized tensor, which a script cannot hold");
            }
            before.value(id);
            const Extent needed =
                trim ? extent_of(tensor) : Extent{0, before.state().memory[tensor.storage].size()};
            Extent& kept = extents_.try_emplace(tensor.storage, needed).first->second;
            kept = {std::min(kept.first, needed.first) / memory_alignment * memory_alignment,
                    std::max(kept.end, needed.end)};
        }
        for (const auto& [storage, extent] : extents_) {
            const DirectDispatch direct;
            keep(memory_name(storage),
                 before.state().memory[storage].as_bytes().slice(0, extent.first, extent.end));
        }
        if (op_.generator != no_id) {
            keep("generator", before.state().generators[op_.generator]);
        }
    }

    void write(std::ostream& file, const Environment& environment, const std::vector<std::string>& imports,
               const std::string& failure) {
        const Symbols& symbols = before_.plan().symbols();
        const Frame* place = user_frame(symbols, source_stack(run_, op_));
        const std::string args = arguments(false);
        const std::string kwargs = arguments(true);
        file << fmt::format(
            script_template, fmt::arg("op", python_string(op_text(symbols, run_, before_.position()))),
            fmt::arg("source", python_string(place == nullptr ? "no known line" : place->short_location())),
            fmt::arg("torch", python_string(environment.torch)),
            fmt::arg("raised", failure.empty() ? "None" : python_string(failure)),
            fmt::arg("imports", import_lines(imports)), fmt::arg("threads", at::get_num_threads()),
            fmt::arg("default_dtype", dtype_name(dtype_named(environment.default_dtype))),
            fmt::arg("deterministic", python_number(environment.deterministic)),
            fmt::arg("onednn", python_number(op_.modes.onednn_enabled)), fmt::arg("args", args),
            fmt::arg("kwargs", kwargs),
            fmt::arg("seed", op_.generator == no_id
                                 ? ""
                                 : "    " + generator_text() + ".set_state(memory(\"generator\"))\n"),
            fmt::arg("cuda_settings", cuda_settings(environment)), fmt::arg("modes", modes()),
            fmt::arg("callee", callee()), fmt::arg("kernel", kernel_code()), fmt::arg("checks", checks()));
        for (const auto& [name, bytes] : data_) {
            file << "    " << python_string(name) << ": \"\"\"\n";
            write_base64(file, {bytes.data(), bytes.size()});
            file << "\"\"\",\n";
        }
        file << "}\n\nif __name__ == \"__main__\":\n    sys.exit(main())\n";
    }

private:
    void keep(const std::string& name, const at::Tensor& dense) {
        const at::Tensor& kept = kept_.emplace_back(dense.cpu());
        data_[name] = {static_cast<const char*>(kept.const_data_ptr()), kept.nbytes()};
    }

    const std::optional<CompiledKernel>& kernel() const {
        return before_.plan().symbols().operators[op_.operator_id].kernel;
    }

    std::string callee() const {
        const std::string& overload = handle_.schema().overload_name();
        std::string name = handle_.schema().name() + "." + (overload.empty() ? "default" : overload);
        return kernel() ? "launch" : "torch.ops." + name.replace(name.find("::"), 2, ".");
    }

    std::string kernel_code() const {
        if (!kernel()) {
            return {};
        }
        std::string code = "KERNEL_SOURCE = (\n";
        std::istringstream source(kernel()->source);
        for (std::string line; std::getline(source, line);) {
            code += "    " + python_string(line + "\n") + "\n";
        }
        return code + ")\n\n\n" + kernel()->launcher;
    }

    std::string memory_name(StorageId storage) const {
        return fmt::format("memory {}{}", storage,
                           before_.state().memory[storage].device().is_cuda() ? " on the GPU" : "");
    }

    std::string generator_text() const {
        return generator_device(op_, before_.plan().device()).is_cpu() ? "torch.default_generator"
                                                                       : "torch.cuda.default_generators[0]";
    }

    static std::string cuda_settings(const Environment& environment) {
        static const std::map<std::string, std::string> attributes{
            {"cudnn", "cudnn.enabled"},
            {"cudnn_benchmark", "cudnn.benchmark"},
            {"cudnn_deterministic", "cudnn.deterministic"},
            {"tf32_conv", "cudnn.allow_tf32"},
            {"tf32_matmul", "cuda.matmul.allow_tf32"}};
        std::string lines = environment.gpu.empty() ? "" : "    torch.cuda.init()\n";
        for (const auto& [name, on] : environment.cuda_settings) {
            if (attributes.contains(name)) {
                lines += fmt::format("    torch.backends.{} = {}\n", attributes.at(name), python_number(on));
            }
        }
        return lines;
    }

    std::string import_lines(std::vector<std::string> imports) const {
        const std::string& name = handle_.schema().name();
        if (name.starts_with("torchvision::") && std::ranges::count(imports, "torchvision") == 0) {
            imports.emplace_back("torchvision");
        }
        std::string lines = name.starts_with("aten::") || kernel()
                                ? ""
                                : "    # Whatever registers the op must be imported here.\n";
        for (const std::string& module : lines.empty() ? std::vector<std::string>() : imports) {
            lines += module.ends_with(".py")
                         ? fmt::format("    runpy.run_path({})\n",
                                       python_string(std::filesystem::absolute(module).string()))
                         : fmt::format("    importlib.import_module({})\n", python_string(module));
        }
        return lines;
    }

    std::string modes() const {
        std::string text =
            op_.modes.grad_enabled ? "torch._C._AutoDispatchBelowAutograd()" : "torch.no_grad()";
        if (!op_.modes.autocast.empty()) {
            text += fmt::format(", torch.autocast(\"{}\", torch.{})",
                                before_.plan().device().is_cpu() ? "cpu" : "cuda",
                                dtype_name(dtype_named(op_.modes.autocast)));
        }
        return text;
    }

    static std::string view_text(const std::string& name, const Tensor& tensor, std::int64_t first_byte) {
        const std::string text =
            fmt::format("view({}, torch.{}, [{}], [{}], {}){}", python_string(name),
                        dtype_name(dtype_named(tensor.dtype)), fmt::join(tensor.sizes, ", "),
                        fmt::join(tensor.strides, ", "),
                        tensor.element_count() == 0 ? 0 : tensor.offset - first_byte / element_bytes(tensor),
                        tensor.conjugate ? ".conj()" : "");
        return tensor.negative ? "torch._neg_view(" + text + ")" : text;
    }

    std::string operand_text(TensorId id) const {
        const Tensor& tensor = run_.tensors[id];
        return view_text(memory_name(tensor.storage), tensor, extents_.at(tensor.storage).first);
    }

    std::string literal(const Argument& argument) const {
        return std::visit(
            Overloaded{
                [](auto number) { return python_number(number); },
                [](std::monostate) -> std::string { return "None"; },
                [](const InternedString& text) { return python_string(text); },
                [](const Argument::Integers& values) { return fmt::format("[{}]", fmt::join(values, ", ")); },
                [&](const TensorRef& tensor) -> std::string {
                    return tensor.id == no_id
                               ? "None"
                               : operand_text(tensor.id) + (tensor.requires_grad ? ".requires_grad_()" : "");
                },
                [](const WrappedNumber& number) {
                    return std::visit([](auto value) { return python_number(value); }, number.value);
                },
                [](const Named& named) {
                    // This refuses any name that is not one of PyTorch's own.
                    value_named(named);
                    return named.kind == Named::Kind::device
                               ? "torch.device(" + python_string(named.name) + ")"
                           : named.name == "mkldnn" ? "torch._mkldnn"
                                                    : "torch." + named.name.get();
                },
                [&](GeneratorRef) { return generator_text(); },
                [](const ObjectRef& object) -> std::string {
                    throw InputError("the op takes a {}, which a script cannot hold", object.type);
                },
                [&](const Argument::List& list) {
                    std::vector<std::string> items;
                    std::ranges::transform(list, std::back_inserter(items),
                                           [&](const Argument& item) { return literal(item); });
                    return fmt::format("[{}]", fmt::join(items, ", "));
                },
            },
            argument.value);
    }

    std::string arguments(bool keywords) const {
        std::string lines;
        for (std::size_t index = 0; const c10::Argument& parameter : handle_.schema().arguments()) {
            const std::string value = literal(op_.arguments.at(index++));
            if (parameter.kwarg_only() == keywords) {
                lines += keywords ? fmt::format("        \"{}\": {},\n", parameter.name(), value)
                                  : fmt::format("        {},  # {}\n", value, parameter.name());
            }
        }
        return lines;
    }

    std::string checks() {
        const DirectDispatch direct;
        const auto results = std::ssize(tensor_ids(op_.results));
        std::string lines;
        for (int index = -1;
             const Operand& operand : operands_of(before_.plan().symbols(), run_, before_.position())) {
            ++index;
            if (after_ == nullptr || !operand.is_output || operand.is_scratch ||
                run_.storage_of(operand.tensor).opaque) {
                continue;
            }
            const at::Tensor value = after_->value(operand.tensor).resolve_conj().resolve_neg();
            const at::Tensor packed = value.clone(c10::MemoryFormat::Contiguous);
            const std::string name = "expected " + operand.role;
            keep(name, packed);
            lines += fmt::format(
                "        ({}, {}, {}),\n", python_string(operand.role),
                index < results ? fmt::format("results[{}]", index) : operand_text(operand.tensor),
                view_text(name,
                          {no_id, run_.tensors[operand.tensor].dtype, 0, packed.sizes().vec(),
                           packed.strides().vec()},
                          0));
        }
        return lines;
    }

    const Replayer& before_;
    const Replayer* after_;
    const Run& run_;
    const Op& op_;
    c10::OperatorHandle handle_;
    std::map<StorageId, Extent> extents_;
    std::vector<at::Tensor> kept_;
    std::map<std::string, std::span<const char>> data_;
};

}  // namespace

void write_op_script(Debugger& debugger, ReplayPosition replay_position,
                     const std::vector<std::string>& imports, const std::filesystem::path& staged,
                     const ReportProgress& progress) {
    const Replayer before = debugger.peek(replay_position, progress);
    if (before.at_end()) {
        throw InputError("there is no op {}", replay_position.position);
    }
    const Op& op = debugger.run().ops[replay_position.position];
    if (is_collective(debugger.symbols().operators[op.operator_id])) {
        throw InputError("op {} is a collective, which a script cannot make without the other ranks",
                         replay_position.position);
    }
    if (const auto& kernel = debugger.symbols().operators[op.operator_id].kernel) {
        if (!debugger.scenario().runs_kernels) {
            throw InputError("op {} is a compiled kernel, whose code the script would run. {}",
                             replay_position.position, how_to_allow_kernels);
        }
        if (kernel->launcher.empty()) {
            throw InputError(
                "op {} is a kernel that takes tuples, descriptors or functions, which a script cannot pass",
                replay_position.position);
        }
    }
    const c10::OperatorHandle handle =
        find_operator(debugger.symbols().operators[op.operator_id], ReplayPlan::Source::file);
    Replayer after = before;
    std::string failure = op.finished ? "" : "it was left out, because it had not finished in the model";
    try {
        after.step();
    } catch (const ReplayError& error) {
        failure = error.what();
    }
    std::ofstream file(staged, std::ios::binary);
    OpScript(before, failure.empty() ? &after : nullptr, handle)
        .write(file, debugger.open().capture().environment, imports, failure);
    file.close();
    if (!file) {
        throw InputError("cannot write the script: {}", std::strerror(errno));
    }
}

}  // namespace graphstep
