#pragma once

#include <Python.h>

#include <atomic>
#include <map>

#include "core/engine/python/local_variables.h"
#include "core/engine/python/module_calls.h"
#include "core/engine/record/stack_table.h"

namespace graphstep {

/// Whose code a file holds, by the beginning of its path. The longest match counts.
class FileOwners {
public:
    enum class Owner { user, library, graphstep, debugger };

    explicit FileOwners(std::map<std::string, Owner> by_prefix) : by_prefix_(std::move(by_prefix)) {}
    Owner owner_of(const std::string& file) const;
    /// Marks library frames, and drops graphstep's own and everything inside a debugger.
    std::vector<Frame> tidy(std::vector<Frame> stack) const;
    bool in_debugger(const std::vector<Frame>& stack) const;

private:
    std::map<std::string, Owner> by_prefix_;
};

/// By line of a file that Inductor has generated, the user's stack that the line was made from. Stacks that
/// pass through the line then go on with those frames.
void add_generated_lines(const std::string& file, std::map<int, std::vector<Frame>> stacks);

/// A thread's Python stack, outermost first. Needs the GIL.
std::vector<Frame> python_stack(PyThreadState* thread);

/// Interns the Python stack of each op. Any thread may call `current`, which takes the GIL only for a line
/// that it has not met before.
class PythonCallSites : public CallSiteSource {
public:
    /// Destruction needs the GIL.
    PythonCallSites(StackTable& stacks, const FileOwners& owners);
    ~PythonCallSites() override;

    CallSite current() override;
    /// Needs the GIL. The frames that exist now are left out of later stacks.
    void start_stacks_here();
    /// The frames that exist now stay as they are until `drop_anchor`, so they need not be walked again.
    /// Both are for the thread that records.
    void add_anchor();
    void drop_anchor() { anchors_.pop_back(); }
    /// Autograd's own threads have no frames of the program's, so their stacks begin with this one.
    void set_backward_stack(StackId stack) { backward_stack_ = stack; }
    /// `stack` is a whole Python stack, outermost first.
    StackId intern(std::vector<Frame> stack);
    /// `stack` begins inside the call.
    StackId intern_inner(std::vector<Frame> stack);

    ModuleNames module_names;

private:
    struct Step {
        StackId parent;
        CodePosition position;
        bool operator==(const Step&) const = default;
    };
    struct StepHash {
        std::size_t operator()(const Step& step) const;
    };

    struct Anchor {
        const void* frame;
        CallSite site;
    };

    Anchor walk();
    CallSite add_step(CallSite parent, CodePosition position);

    StackTable& stacks_;
    const FileOwners& owners_;
    std::size_t outer_frames_ = 0;
    std::atomic<StackId> backward_stack_ = no_id;
    std::vector<Anchor> anchors_{{nullptr, {}}};
    /// Each entry holds a reference to its code, so that the address is not reused.
    ska::flat_hash_map<Step, CallSite, StepHash> steps_;
    std::mutex steps_mutex_;
    LocalVariables variables_;
};

}  // namespace graphstep
