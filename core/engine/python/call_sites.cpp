#include "core/engine/python/call_sites.h"

#include <algorithm>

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

/// Innermost first, while `visit` returns true. The interpreter keeps each frame and its code alive while it
/// runs.
template <typename Visit>
void for_each_frame(PyThreadState* thread, const Visit& visit) {
    for (PyFrameObject* frame = PyThreadState_GetFrame(thread); frame != nullptr;) {
        PyCodeObject* code = PyFrame_GetCode(frame);
        PyFrameObject* caller = visit(frame, code) ? PyFrame_GetBack(frame) : nullptr;
        Py_DECREF(code);
        Py_DECREF(frame);
        frame = caller;
    }
}

}  // namespace

Owner FileOwners::owner_of(const std::string& file) const {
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
    for_each_frame(thread, [&](PyFrameObject* frame, PyCodeObject* code) {
        stack.push_back(frame_at(code, PyFrame_GetLasti(frame)));
        return true;
    });
    std::ranges::reverse(stack);
    return stack;
}

std::size_t PythonCallSites::StepHash::operator()(const Step& step) const {
    return mix(mix(step.parent, reinterpret_cast<std::uintptr_t>(step.position.code)),
               step.position.instruction);
}

PythonCallSites::PythonCallSites(RecordingContext& context, const FileOwners& owners)
    : context_(context), owners_(owners) {}

void PythonCallSites::start_stacks_here() {
    outer_frames_ = python_stack(PyThreadState_Get()).size();
    anchors_ = {{PyEval_GetFrame(), {}}};
}

PythonCallSites::~PythonCallSites() {
    for (const auto& [step, site] : steps_) {
        Py_DECREF(step.position.code);
    }
}

PythonCallSites::Anchor PythonCallSites::walk() {
    Anchor here{nullptr, anchors_.back().site};
    walked_.clear();
    for_each_frame(PyThreadState_Get(), [&](PyFrameObject* frame, PyCodeObject* code) {
        here.frame = here.frame != nullptr ? here.frame : frame;
        if (frame == anchors_.back().frame) {
            return false;
        }
        walked_.push_back({code, PyFrame_GetLasti(frame)});
        return true;
    });
    for (auto position = walked_.rbegin(); position != walked_.rend() && !here.site.in_debugger; ++position) {
        here.site = descend(here.site, *position);
    }
    return here;
}

void PythonCallSites::add_anchor() {
    anchors_.push_back(walk());
}

CallSite PythonCallSites::current() {
    const PyGILState_STATE gil = PyGILState_Ensure();
    const CallSite site = walk().site;
    PyGILState_Release(gil);
    return site;
}

CallSite PythonCallSites::descend(CallSite parent, Position position) {
    const auto [entry, added] = steps_.emplace(Step{parent.stack, position}, parent);
    if (added) {
        Py_INCREF(position.code);
        Frame frame = frame_at(position.code, position.instruction);
        const Owner owner = owners_.owner_of(frame.file);
        frame.library = owner == Owner::library;
        if (owner == Owner::debugger) {
            entry->second.in_debugger = true;
        } else if (owner != Owner::graphstep) {
            entry->second.stack = add_frame(parent.stack, frame);
        }
    }
    return entry->second;
}

StackId PythonCallSites::add_frame(StackId parent, const Frame& frame) {
    const std::scoped_lock lock(context_.mutex);
    Symbols& symbols = context_.symbols;
    const auto [known_frame, new_frame] =
        frames_.try_emplace(frame, static_cast<FrameId>(symbols.frames.size()));
    if (new_frame) {
        symbols.frames.push_back(frame);
    }
    const auto [known_node, new_node] =
        nodes_.try_emplace({parent, known_frame->second}, static_cast<StackId>(symbols.stacks.size()));
    if (new_node) {
        symbols.stacks.push_back({parent, known_frame->second});
    }
    return known_node->second;
}

StackId PythonCallSites::intern(std::vector<Frame> stack) {
    stack.erase(stack.begin(), stack.begin() + std::min(outer_frames_, stack.size()));
    return intern_inner(std::move(stack));
}

StackId PythonCallSites::intern_inner(std::vector<Frame> stack) {
    StackId node = no_id;
    for (const Frame& frame : owners_.tidy(std::move(stack))) {
        node = add_frame(node, frame);
    }
    return node;
}

}  // namespace graphstep
