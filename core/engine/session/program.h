#pragma once

#include <memory>
#include <optional>

#include "core/engine/record/recorder.h"
#include "core/rules/source_reader.h"
#include "core/trace/capture.h"

namespace graphstep {

/// An exception that the user's code raised.
struct Raised {
    std::string type;
    std::string message;
    /// Outermost first.
    std::vector<Frame> stack;
};

/// The user's model and inputs. Members throw `InputError` when the fault is in how they were given.
class Program : public SourceReader {
public:
    /// Imports the target and builds the model, whose ops will be recorded into `context`. Given the device
    /// "auto" or "cuda", it builds it on the GPU, and notes in the context whether it is there.
    virtual std::optional<Raised> load(const CheckOptions& options, RecordingContext& context) = 0;
    /// Makes the arguments of a run, and returns their tensors.
    virtual std::vector<NamedTensor> prepare(int run, RunKind kind) = 0;
    /// The same with the example's values.
    virtual std::vector<NamedTensor> prepare_example() = 0;
    /// Whether it makes up the runs' inputs, and could keep them closer to the example.
    virtual bool can_vary_inputs_less() = 0;
    virtual void vary_inputs_less() = 0;
    /// Calls the model on them. `capturing` is its answer if it asks whether a capture is under way.
    virtual std::optional<Raised> call(bool capturing) = 0;
    /// Takes the watchers out for good, calls the model on the last arguments again, and says how long that
    /// took. Nothing if it raised.
    virtual std::optional<std::int64_t> time_call() = 0;
    /// The names of Python's own generators that were drawn from since `prepare`.
    virtual std::vector<std::string> generators_used() = 0;
    /// The tensors that the call returned. The program lets go of them.
    virtual std::vector<NamedTensor> take_outputs() = 0;
    /// Every tensor that the model holds now, gradients included.
    virtual std::vector<NamedTensor> state() = 0;
    /// The process's place in a job, as it stands.
    virtual Membership membership() = 0;
    /// Undoes what the calls did to attributes, gradients and generators. Tensor contents are not its job.
    virtual void restore() = 0;

    /// From another thread: stops the model's thread where it is and returns its stack. If it is at a
    /// debugger's prompt and `unless_debugged`, leaves it running and returns nothing. May never return.
    virtual std::optional<std::vector<Frame>> freeze(bool unless_debugged) = 0;
    /// From the model's thread after a fatal signal, so that `freeze` can go ahead.
    virtual void yield_after_crash() = 0;
};

}  // namespace graphstep
