#include "core/engine/python/call_sites.h"

#include <pthread.h>

#include <algorithm>
#include <array>

#include "core/base/hash.h"

namespace graphstep {
namespace {

using Owner = FileOwners::Owner;

std::string text_of(PyObject* string) {
    PyObject* bytes = PyUnicode_EncodeFSDefault(string);
    if (bytes == nullptr) {
        PyErr_Clear();
        return "?";
    }
    std::string text(PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes));
    Py_DECREF(bytes);
    return text;
}

Frame frame_at(PyCodeObject* code, int instruction) {
    return {text_of(code->co_filename), std::max(PyCode_Addr2Line(code, instruction), 0),
            text_of(code->co_name)};
}

bool is_autograd_thread() {
    thread_local const bool is_autograds = [] {
        std::array<char, 16> name{};
        ::pthread_getname_np(::pthread_self(), name.data(), name.size());
        return std::string_view(name.data()).starts_with("pt_autograd");
    }();
    return is_autograds;
}

/// Inductor names a file after its hash, "c" and 51 more characters, in a folder named after the first two of
/// those.
bool is_generated(std::string_view file) {
    constexpr std::size_t name_length = 55;
    const std::size_t name = file.rfind('/') + 1;
    return name > 3 && file.size() - name == name_length && file[name] == 'c' &&
           file.substr(name - 3, 2) == file.substr(name + 1, 2);
}

/// Needs the GIL.
std::map<std::string, std::map<int, std::vector<Frame>>>& generated_lines() {
    static auto* const lines = new std::map<std::string, std::map<int, std::vector<Frame>>>;
    return *lines;
}

std::vector<Frame> frames_behind(const Frame& generated) {
    const auto file = generated_lines().find(generated.file);
    return file != generated_lines().end() ? file->second[generated.line] : std::vector<Frame>();
}

}  // namespace

void add_generated_lines(const std::string& file, std::map<int, std::vector<Frame>> stacks) {
    generated_lines()[file] = std::move(stacks);
}

Owner FileOwners::owner_of(const std::string& file) const {
    if (is_generated(file)) {
        return Owner::library;
    }
    Owner owner = Owner::user;
    // A prefix sorts before what it is a prefix of, so the last match is the longest.
    for (const auto& [prefix, candidate] : by_prefix_) {
        owner = file.starts_with(prefix) ? candidate : owner;
    }
    return owner;
}

bool FileOwners::in_debugger(const std::vector<Frame>& stack) const {
    return std::ranges::any_of(stack,
                               [&](const Frame& frame) { return owner_of(frame.file) == Owner::debugger; });
}

std::vector<Frame> FileOwners::tidy(std::vector<Frame> stack) const {
    std::vector<Frame> kept;
    for (Frame& frame : stack) {
        const Owner owner = owner_of(frame.file);
        if (owner == Owner::debugger) {
            break;
        }
        if (owner != Owner::graphstep) {
            frame.library = owner == Owner::library;
            kept.push_back(std::move(frame));
        }
    }
    return kept;
}

std::vector<Frame> python_stack(PyThreadState* thread) {
    std::vector<Frame> stack;
    for (PyFrameObject* frame = PyThreadState_GetFrame(thread); frame != nullptr;) {
        PyCodeObject* const code = PyFrame_GetCode(frame);
        stack.push_back(frame_at(code, PyFrame_GetLasti(frame)));
        Py_DECREF(code);
        PyFrameObject* const caller = PyFrame_GetBack(frame);
        Py_DECREF(frame);
        frame = caller;
    }
    std::ranges::reverse(stack);
    return stack;
}

std::size_t PythonCallSites::StepHash::operator()(const Step& step) const {
    return mix(mix(step.parent, reinterpret_cast<std::uintptr_t>(step.position.code)),
               step.position.instruction);
}

PythonCallSites::PythonCallSites(StackTable& stacks, const FileOwners& owners)
    : stacks_(stacks), owners_(owners) {}

void PythonCallSites::start_stacks_here() {
    outer_frames_ = python_stack(PyThreadState_Get()).size();
    std::vector<RunningFrame> ignored;
    anchors_ = {{walk_own_frames(nullptr, ignored), {}}};
}

PythonCallSites::~PythonCallSites() {
    for (const auto& [step, site] : steps_) {
        Py_DECREF(step.position.code);
    }
}

PythonCallSites::Anchor PythonCallSites::walk() {
    thread_local std::vector<RunningFrame> walked;
    walked.clear();
    Anchor here{walk_own_frames(anchors_.back().frame, walked), anchors_.back().site};
    if (here.site.stack == no_id && is_autograd_thread()) {
        here.site.stack = backward_stack_;
    }
    Recorder* const recorder = thread_recorder().recorder;
    const bool notes_variables = recorder != nullptr && recorder->context().call_sites == this &&
                                 recorder->so_far().run.kind == RunKind::capture &&
                                 !recorder->inside_custom_op();
    std::unique_lock lock(steps_mutex_);
    for (auto frame = walked.rbegin(); frame != walked.rend() && !here.site.in_debugger; ++frame) {
        const StackId caller = here.site.stack;
        if (const auto known = steps_.find({caller, frame->position}); known != steps_.end()) {
            here.site = known->second;
        } else {
            lock.unlock();
            here.site = add_step(here.site, frame->position);
            lock.lock();
        }
        if (notes_variables && here.site.is_users_frame) {
            lock.unlock();
            variables_.note(*recorder, *frame, caller, here.site.stack);
            lock.lock();
        }
    }
    return here;
}

void PythonCallSites::add_anchor() {
    anchors_.push_back(walk());
}

CallSite PythonCallSites::current() {
    return walk().site;
}

CallSite PythonCallSites::add_step(CallSite parent, CodePosition position) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    Py_INCREF(position.code);
    Frame frame = frame_at(position.code, position.instruction);
    const std::vector<Frame> behind = owners_.tidy(frames_behind(frame));
    PyGILState_Release(gil);
    const Owner owner = owners_.owner_of(frame.file);
    frame.library = owner == Owner::library;
    const bool is_left_out = owner == Owner::debugger || owner == Owner::graphstep;
    CallSite site{is_left_out ? parent.stack : stacks_.add_frame(parent.stack, frame),
                  owner == Owner::debugger, owner == Owner::user};
    for (const Frame& source : behind) {
        site.stack = stacks_.add_frame(site.stack, source);
    }
    const std::scoped_lock lock(steps_mutex_);
    steps_.emplace(Step{parent.stack, position}, site);
    return site;
}

StackId PythonCallSites::intern(std::vector<Frame> stack) {
    stack.erase(stack.begin(), stack.begin() + std::min(outer_frames_, stack.size()));
    return intern_inner(std::move(stack));
}

StackId PythonCallSites::intern_inner(std::vector<Frame> stack) {
    return stacks_.add_stack(owners_.tidy(std::move(stack)));
}

}  // namespace graphstep
