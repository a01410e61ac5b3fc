#include "core/engine/python/guards.h"

#include <pybind11/stl.h>

#include <array>
#include <bit>
#include <unordered_map>

#include "core/engine/compat/python_frames.h"

namespace py = pybind11;

namespace graphstep {
namespace {

/// The very same object, or an equal number, string or tuple of such. NaN equals itself, and 0.0 is not -0.0.
bool same_value(PyObject* then, PyObject* now) {
    if (then == now || Py_TYPE(then) != Py_TYPE(now)) {
        return then == now;
    }
    if (PyFloat_Check(then)) {
        return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(then)) ==
               std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(now));
    }
    if (PyTuple_Check(then)) {
        bool same = PyTuple_GET_SIZE(then) == PyTuple_GET_SIZE(now);
        for (Py_ssize_t index = 0; same && index < PyTuple_GET_SIZE(then); ++index) {
            same = same_value(PyTuple_GET_ITEM(then, index), PyTuple_GET_ITEM(now, index));
        }
        return same;
    }
    const bool has_value = PyLong_CheckExact(then) || PyUnicode_CheckExact(then) ||
                           PyBytes_CheckExact(then) || PyComplex_CheckExact(then) ||
                           PyFrozenSet_CheckExact(then);
    return has_value && py::handle(then).equal(py::handle(now));
}

/// Changes whenever the dict does, or is 0. Python 3.13 keeps none for an object's attributes, and 3.14 none
/// at all.
std::uint64_t dict_version([[maybe_unused]] const py::object& table) {
#if PY_VERSION_HEX < 0x030E0000
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const auto* const dict = reinterpret_cast<PyDictObject*>(table.ptr());
    const bool has_version = !table.is_none() && (PY_VERSION_HEX < 0x030D0000 || dict->ma_values == nullptr);
    return has_version ? dict->ma_version_tag : 0;
#pragma GCC diagnostic pop
#else
    return 0;
#endif
}

/// Gives a borrowed reference to what a guard's call would, or null for None.
using Shortcut = PyObject* (*)(PyObject*);

/// Each module of a model has guards on its class, its `__dict__` and its functions, and calls would take
/// long.
Shortcut shortcut_for(const py::object& function, const py::tuple& arguments) {
    if (function.ptr() == reinterpret_cast<PyObject*>(&PyType_Type)) {
        return [](PyObject* object) { return reinterpret_cast<PyObject*>(Py_TYPE(object)); };
    }
    const auto names = [&](const char* name) {
        return arguments.size() == 2 && py::isinstance<py::str>(arguments[1]) &&
               PyUnicode_CompareWithASCIIString(py::handle(arguments[1]).ptr(), name) == 0;
    };
    if (names("__dict__") && !PyDict_Check(py::handle(arguments[0]).ptr())) {
        return [](PyObject* object) {
            PyObject** const table = _PyObject_GetDictPtr(object);
            return table != nullptr ? *table : nullptr;
        };
    }
    if (arguments.empty() || !PyFunction_Check(py::handle(arguments[0]).ptr())) {
        return nullptr;
    }
    return names("__code__")         ? &PyFunction_GetCode
           : names("__defaults__")   ? &PyFunction_GetDefaults
           : names("__kwdefaults__") ? &PyFunction_GetKwDefaults
                                     : nullptr;
}

/// Calls that must go on giving the same values. Those that read a dict are made only when it has changed.
class Guards {
public:
    using Entry = std::tuple<py::object, py::tuple, py::object, py::object>;

    /// Each entry has a function, its arguments, its value, and its dict or None. A call that raises counts
    /// as giving `absent`.
    Guards(const std::vector<Entry>& entries, py::object absent) : absent_(std::move(absent)) {
        std::unordered_map<PyObject*, std::size_t> group_of;
        for (const auto& [function, arguments, value, table] : entries) {
            const auto [group, is_new] = group_of.try_emplace(table.ptr(), groups_.size());
            if (is_new) {
                groups_.push_back({table});
            }
            groups_[group->second].guards.push_back(guards_.size());
            guards_.push_back({function, arguments, value,
                               arguments.empty() ? nullptr : py::handle(arguments[0]).ptr(),
                               shortcut_for(function, arguments)});
        }
    }

    /// The indices of the entries that give another value now.
    std::vector<std::size_t> changed() {
        std::vector<std::size_t> found;
        for (Group& group : groups_) {
            const std::uint64_t version = dict_version(group.table);
            if (version == 0 || version != group.version) {
                const std::size_t before = found.size();
                std::ranges::copy_if(group.guards, std::back_inserter(found),
                                     [&](std::size_t index) { return !holds(guards_[index]); });
                group.version = found.size() == before ? version : 0;
            }
        }
        return found;
    }

    void expect(std::size_t index, py::object value) { guards_.at(index).value = std::move(value); }

private:
    struct Guard {
        py::object function;
        py::tuple arguments;
        py::object value;
        /// The first argument.
        PyObject* owner;
        Shortcut shortcut;
    };
    struct Group {
        py::object table;
        std::uint64_t version = 0;
        std::vector<std::size_t> guards;
    };

    bool holds(const Guard& guard) const {
        if (guard.shortcut != nullptr) {
            PyObject* const found = guard.shortcut(guard.owner);
            if ((found != nullptr ? found : Py_None) == guard.value.ptr()) {
                return true;
            }
        }
        PyObject* const arguments = guard.arguments.ptr();
        const auto now = py::reinterpret_steal<py::object>(PyObject_Vectorcall(
            guard.function.ptr(), PySequence_Fast_ITEMS(arguments), PyTuple_GET_SIZE(arguments), nullptr));
        if (!now) {
            if (PyErr_ExceptionMatches(PyExc_Exception) == 0) {
                throw py::error_already_set();
            }
            PyErr_Clear();
        }
        return same_value(guard.value.ptr(), now ? now.ptr() : absent_.ptr());
    }

    py::object absent_;
    std::vector<Guard> guards_;
    std::vector<Group> groups_;
};

/// What the object behind a weak reference has in its `__dict__`, without running any of its code.
py::object weak_attribute(const py::handle& reference, const py::handle& name, const py::object& absent) {
    const py::object owner = reference();
    PyObject** const table = owner.is_none() ? nullptr : _PyObject_GetDictPtr(owner.ptr());
    PyObject* const value =
        table != nullptr && *table != nullptr ? PyDict_GetItem(*table, name.ptr()) : nullptr;
    return value != nullptr ? py::reinterpret_borrow<py::object>(value) : absent;
}

py::tuple frame_slots(const py::handle& frame, int first, int count) {
    auto* const running = reinterpret_cast<PyFrameObject*>(frame.ptr());
    if (!PyFrame_Check(frame.ptr()) || first < 0 || first + count > frame_slot_count(running)) {
        throw py::index_error("the frame has no such slots");
    }
    py::list values;
    for (int index = first; index < first + count; ++index) {
        if (PyObject* const value = frame_slot(running, index)) {
            values.append(value);
        }
    }
    return values;
}

PyObject* call_if_frame_is_traced(PyObject* function, PyObject* const* details, Py_ssize_t count) {
    PyFrameObject* const frame = PyEval_GetFrame();
    if (frame == nullptr || count < 2 || trace_function_of(frame) == nullptr) {
        Py_RETURN_NONE;
    }
    const std::array arguments{reinterpret_cast<PyObject*>(frame), details[1]};
    return PyObject_Vectorcall(function, arguments.data(), arguments.size(), nullptr);
}

/// The callback can run for every Python instruction, so it is a plain C function: pybind11's are slower.
py::object in_traced_frames(const py::function& function) {
    static PyMethodDef method{
        "in_traced_frames",
        reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&call_if_frame_is_traced)), METH_FASTCALL};
    return py::reinterpret_steal<py::object>(PyCFunction_New(&method, function.ptr()));
}

}  // namespace

void define_guards(py::module_& module) {
    module.def("weak_attribute", &weak_attribute);
    module.def("frame_slots", &frame_slots);
    module.def("in_traced_frames", &in_traced_frames);
    module.def("replace_item", [](const py::tuple& items, std::size_t index, py::object value) {
        // The tuple's reference to the old item ends with `old`.
        const auto old = py::reinterpret_steal<py::object>(py::object(items[index]).ptr());
        PyTuple_SET_ITEM(items.ptr(), static_cast<Py_ssize_t>(index), value.release().ptr());
    });
    module.def("same_value", [](const py::handle& then, const py::handle& now) {
        return same_value(then.ptr(), now.ptr());
    });
    py::class_<Guards>(module, "Guards")
        .def(py::init<const std::vector<Guards::Entry>&, py::object>())
        .def("changed", &Guards::changed)
        .def("expect", &Guards::expect);
}

}  // namespace graphstep
