#include "core/engine/distributed/collective_ops.h"

#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/engine/distributed/imitated_values.h"
#include "core/engine/values/dispatch_state.h"

namespace graphstep {
namespace {

std::function<void(const CollectiveCall&)> communicate_again;
thread_local bool is_communicating = false;
/// Set while an op is being recorded.
thread_local const std::function<void()>* performer = nullptr;

/// Then the result follows from the inputs, and a replay on other inputs is right too.
bool needs_no_peer(const Exchange& exchange) {
    return exchange.ranks.size() == 1 && exchange.reduction != "premul_sum";
}

void copy_each(const std::vector<at::Tensor>& destinations, const std::vector<at::Tensor>& sources) {
    const DirectDispatch direct;
    for (std::size_t index = 0; index < destinations.size(); ++index) {
        destinations[index].copy_(sources[index]);
    }
}

void run_collective(const c10::OperatorHandle& handle, torch::jit::Stack* stack) {
    CollectiveCall call{{.kind = handle.operator_name().name.substr(collective_namespace.size() + 2)}};
    std::vector<at::Tensor> received;
    std::int64_t peer = 0;
    torch::jit::pop(*stack, call.outputs, call.inputs, received, call.exchange.group, call.exchange.ranks,
                    call.exchange.reduction, peer, call.call);
    call.exchange.peer = static_cast<int>(peer);
    if (const std::function<void()>* perform = std::exchange(performer, nullptr)) {
        (*perform)();
        copy_each(received, call.outputs);
    } else if (needs_no_peer(call.exchange)) {
        imitate_result(call.exchange, 0, call.outputs, call.inputs);
    } else if (is_communicating) {
        communicate_again(call);
    } else if (received.size() == call.outputs.size()) {
        copy_each(call.outputs, received);
    } else {
        throw InputError("what it received was not kept, since a CUDA graph's capture receives nothing");
    }
}

std::vector<StorageId> received_storages(const Run& run) {
    std::vector<StorageId> storages;
    for (StorageId id = 0; id < std::ssize(run.storages); ++id) {
        if (run.storages[id].origin == StorageOrigin::received) {
            storages.push_back(id);
        }
    }
    return storages;
}

}  // namespace

void define_collective_ops(std::function<void(const CollectiveCall&)> communicate) {
    communicate_again = std::move(communicate);
    // Never unregistered: PyTorch's dispatcher may be destroyed first.
    static auto* const library = new torch::Library(
        torch::Library::FRAGMENT, std::string(collective_namespace), std::nullopt, __FILE__, __LINE__);
    for (const char* kind : collective_kinds) {
        library->def((kind + std::string(collective_parameters)).c_str());
        library->impl(kind, c10::DispatchKey::CompositeExplicitAutograd,
                      torch::CppFunction::makeFromBoxedFunction<&run_collective>());
    }
}

void record_collective(Recorder& recorder, const CollectiveCall& call, const std::function<void()>& perform) {
    const Exchange& exchange = call.exchange;
    std::vector<at::Tensor> received;
    if (recorder.options().keeps_values && !needs_no_peer(exchange)) {
        const DirectDispatch direct;
        StorageRegistry& storages = recorder.context().storages;
        for (const at::Tensor& output : call.outputs) {
            const Placement placement = storages.placement_of(output);
            storages.entry_for(received.emplace_back(at::empty_like(output))).placement = placement;
        }
    }
    if (exchange.kind == "barrier") {
        recorder.add_event(HostEventKind::read, "a barrier", {});
    }
    torch::jit::Stack stack{call.outputs,   call.inputs,        received,      exchange.group,
                            exchange.ranks, exchange.reduction, exchange.peer, call.call};
    performer = &perform;
    const ScopeExit done([] { performer = nullptr; });
    Recorder::intercept(c10::Dispatcher::singleton().findSchemaOrThrow(
                            fmt::format("{}::{}", collective_namespace, exchange.kind).c_str(), ""),
                        c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
}

Communicating::Communicating() : outer_(std::exchange(is_communicating, true)) {}

Communicating::~Communicating() {
    is_communicating = outer_;
}

std::vector<Memory> received_memory(const Run& run, const std::function<Memory(StorageId)>& memory_of) {
    std::vector<Memory> received;
    std::ranges::transform(received_storages(run), std::back_inserter(received), memory_of);
    return received;
}

void replace_received(const Run& run, RunState& state, const std::vector<Memory>& received) {
    const std::vector<StorageId> storages = received_storages(run);
    for (std::size_t index = 0; index < std::min(storages.size(), received.size()); ++index) {
        Memory& own = state.memory[storages[index]];
        if (own.exists() && received[index].exists() && own.size() == received[index].size()) {
            own = received[index].on(own.device());
        }
    }
}

}  // namespace graphstep
