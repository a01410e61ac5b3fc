#pragma once

#include <pybind11/pybind11.h>

#include "core/engine/python/call_sites.h"
#include "core/engine/session/program.h"

namespace graphstep {

/// Adapts a `graphstep._program.Program`. Its members take the GIL themselves.
class PythonProgram : public Program {
public:
    /// Needs the GIL.
    explicit PythonProgram(pybind11::object program);
    ~PythonProgram() override;

    std::optional<Raised> load(const CheckOptions& options, RecordingContext& context) override;
    std::vector<NamedTensor> prepare(int run, RunKind kind) override;
    std::vector<NamedTensor> prepare_example() override;
    bool can_vary_inputs_less() override;
    void vary_inputs_less() override;
    std::optional<Raised> call(bool capturing) override;
    std::optional<std::int64_t> time_call() override;
    std::vector<std::string> generators_used() override;
    std::vector<NamedTensor> take_outputs() override;
    std::vector<NamedTensor> state() override;
    Membership membership() override;
    void restore() override;
    std::optional<std::vector<Frame>> freeze(bool unless_debugged) override;
    void yield_after_crash() override;
    /// From a `graphstep._errors.Raised`, or None. Needs the GIL.
    std::optional<Raised> raised_from(const pybind11::object& failure) const;
    PythonCallSites& call_sites() { return *call_sites_; }
    Influence influence_of(const std::vector<Frame>& stack, const LinesByFile& lines_with_ops) override;
    int assignment_line(const Frame& frame, const std::string& variable) override;
    std::string unsaved_source(const std::string& file) override;

private:
    pybind11::object program_;
    PyThreadState* thread_;
    FileOwners owners_;
    std::optional<PythonCallSites> call_sites_;
};

/// Throws the C++ `InputError` for the Python one, and `std::runtime_error` for any other exception.
[[noreturn]] void rethrow_from_python(const pybind11::error_already_set& error);

/// Runs `action` with the GIL.
template <typename Action>
auto in_python(const Action& action) {
    const pybind11::gil_scoped_acquire gil;
    try {
        return action();
    } catch (const pybind11::error_already_set& error) {
        rethrow_from_python(error);
    }
}

/// Both need the GIL. Only the versions of Python and PyTorch are filled in.
Environment interpreter_versions();
FileOwners file_owners();

/// From a sequence of (file, line, function).
std::vector<Frame> frames_from(const pybind11::handle& frames);

/// Bytes that are not UTF-8 survive in both directions, as they do in file names.
std::string from_python(const pybind11::handle& text);
pybind11::str to_python(const std::string& text);

}  // namespace graphstep
