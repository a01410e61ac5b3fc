#include "core/engine/values/generator_state.h"

#include <ATen/Context.h>

#include "core/engine/values/device.h"

namespace graphstep {

c10::Device generator_device(const Op& op, c10::Device run_device) {
    if (run_device.is_cpu()) {
        return run_device;
    }
    for (const Argument& argument : op.arguments) {
        if (const auto* named = argument.as<Named>();
            named != nullptr && named->kind == Named::Kind::device) {
            return named->name.get().starts_with("cuda") ? run_device : host_device;
        }
    }
    bool on_device = false;
    for_each_tensor(op.arguments, [&](const TensorRef& tensor) { on_device |= !tensor.on_host; });
    return on_device ? run_device : host_device;
}

bool passes_generator(const Op& op) {
    return std::ranges::any_of(
        op.arguments, [](const Argument& argument) { return argument.as<GeneratorRef>() != nullptr; });
}

const at::Generator& default_generator(c10::Device device) {
    return device.is_cpu() ? at::detail::getDefaultCPUGenerator()
                           : at::globalContext().defaultGenerator(device);
}

void keeping_rnn_dropout_state(const at::Generator& generator, const std::function<void()>& action) {
    if (generator.device().is_cpu()) {
        action();
    } else if (require_gpu().reset_rnn_state(generator)) {
        // The program has seeded it, and asking has made the generator forget that.
        at::Generator(generator).set_state(state_of(generator));
        action();
    } else {
        action();
        require_gpu().reset_rnn_state(generator);
    }
}

void set_state(at::Generator generator, const at::Tensor& state) {
    keeping_rnn_dropout_state(generator, [&] {
        const std::scoped_lock lock(generator.mutex());
        generator.set_state(state);
    });
}

at::Generator new_generator(c10::Device device) {
    return device.is_cpu() ? at::detail::createCPUGenerator()
                           : at::globalContext()
                                 .getAcceleratorHooksInterface(device.type())
                                 .getNewGenerator(device.index());
}

}  // namespace graphstep
