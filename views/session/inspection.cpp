#include "views/session/inspection.h"

#include <ranges>

#include "core/base/error.h"
#include "views/session/session.h"
#include "views/theme/widgets.h"

namespace graphstep {

std::vector<int> long_axes(std::span<const AxisSlice> slice, std::span<const int> axes) {
    std::vector<int> found;
    for (int place = 0; place < std::ssize(slice); ++place) {
        if (const int axis = axes.empty() ? place : axes[place]; slice[axis].count > 1) {
            found.push_back(axis);
        }
    }
    return found;
}

Inspection::Inspection(Session& session) : session_(session) {
    fetch_timer_.setSingleShot(true);
    connect(&fetch_timer_, &QTimer::timeout, this, &Inspection::fetch);
    connect(&session, &Session::document_changed, this, &Inspection::follow_selection);
    connect(&session, &Session::document_changed, this, &Inspection::release);
    connect(&session, &Session::selection_changed, this, &Inspection::follow_selection);
    connect(&session.engine(), &ReplayEngine::state_changed, this, &Inspection::refresh);
    connect(&session.playback(), &Playback::scenario_changed, this, &Inspection::refresh);
    connect(&session.playback(), &Playback::replay_changed, this, &Inspection::refresh);
}

void Inspection::follow_selection() {
    operands_.clear();
    if (session_.node() != no_id) {
        const Document& document = *session_.document();
        operands_ = operands_of(document.symbols(), document.run(), document.outline[session_.node()]);
    }
    chosen_ = 0;
    awaits_first_nan_ = false;
    Q_EMIT operands_changed();
    refresh();
}

void Inspection::choose(int operand) {
    if (operand >= 0 && operand < std::ssize(operands_) && std::exchange(chosen_, operand) != operand) {
        refresh();
    }
}

void Inspection::choose_tensor(TensorId tensor, bool as_output) {
    const Run& run = session_.document()->run();
    const auto best = std::ranges::max_element(operands_, {}, [&](const Operand& operand) {
        return std::tuple(run.tensors[operand.tensor].storage == run.tensors[tensor].storage,
                          operand.is_output == as_output, operand.tensor == tensor);
    });
    choose(static_cast<int>(best - operands_.begin()));
}

void Inspection::set_slice(const QString& text) {
    slice_text_ = text.toStdString();
    refresh();
}

void Inspection::show_last(const std::vector<int>& axes) {
    const std::optional<std::vector<std::int64_t>> index = element_index();
    axes_.clear();
    std::ranges::copy_if(std::views::iota(0, static_cast<int>(slice_.size())), std::back_inserter(axes_),
                         [&](int axis) { return std::ranges::count(axes, axis) == 0; });
    axes_.insert(axes_.end(), axes.begin(), axes.end());
    if (std::ranges::is_sorted(axes_)) {
        axes_.clear();
    }
    shape_of_axes_ = session_.document()->run().tensors[query_.tensor].sizes;
    refresh();
    index ? set_element_index(*index) : void();
}

QString Inspection::tensor_name() const {
    const Document& document = *session_.document();
    const std::string variable = document.variables->name_of(query_.tensor, session_.op());
    return qt(
        (!variable.empty()
             ? variable
             : fmt::format("{} of {}", operand()->role,
                           Anchors(document.capture, document.outline).of_node(session_.node()).name)) +
        (query_.slice.empty() || query_.slice.starts_with('[') ? query_.slice : "[" + query_.slice + "]"));
}

void Inspection::hold() {
    held_ = {{query_.replay, query_.position, query_.tensor, query_.slice}, tensor_name()};
    Q_EMIT held_changed();
}

void Inspection::release() {
    if (std::exchange(held_, std::nullopt)) {
        Q_EMIT held_changed();
    }
}

void Inspection::show_first_nan() {
    slice_text_.clear();
    axes_.clear();
    Q_EMIT slice_cleared();
    awaits_first_nan_ = true;
    refresh();
}

void Inspection::refresh() {
    const std::vector<int> earlier_axes = query_.axes;
    const std::vector<AxisSlice> earlier = std::exchange(slice_, {});
    query_ = {};
    slice_problem_.clear();
    // What was shown belongs to another tensor or moment, so it goes at once.
    values_.reset();
    absence_ = session_.node() == no_id ? "Nothing is selected." : "No tensor goes in or out here.";
    if (const Operand* chosen = operand()) {
        const Run& run = session_.document()->run();
        const std::vector<std::int64_t>& sizes = run.tensors[chosen->tensor].sizes;
        query_ = {session_.playback().replay(), chosen->position, chosen->tensor, slice_text_};
        if (const OutlineNode& node = session_.document()->outline[session_.node()]; node.kernel != no_id) {
            query_.kernel = chosen->is_output ? node.row : std::numeric_limits<int>::max();
        }
        if (sizes == shape_of_axes_ && axes_.size() == sizes.size()) {
            query_.axes = axes_;
        }
        try {
            slice_ = parse_slice(slice_text_, sizes);
        } catch (const InputError& error) {
            slice_problem_ = qt(error.what());
            query_.slice.clear();
            slice_ = parse_slice("", sizes);
        }
        const bool unfilled = chosen->is_output && run.ops[chosen->position - 1].kind == OpKind::allocation;
        absence_ = unfilled ? "This memory has only been allocated. It has no values yet." : "";
    }
    if (slice_ != earlier || query_.axes != earlier_axes) {
        element_ = block_corner_ = 0;
    }
    Q_EMIT query_changed();
    Q_EMIT values_changed();
    fetch_timer_.start(0);
}

void Inspection::fetch() {
    if (!absence_.isEmpty()) {
        return;
    }
    session_.playback().request(StatisticsRequest{query_}, this, [this, asked = query_](const auto& answer) {
        if (asked != query_) {
            return;
        }
        if (answer.is_done()) {
            const TensorStatistics& statistics = answer.result.statistics;
            // A nested tensor is shown padded, in a shape that only the engine
            // knows.
            if (sliced_sizes(permuted(slice_, query_.axes)) != statistics.sizes) {
                if (!query_.axes.empty()) {
                    axes_.clear();
                    return refresh();
                }
                slice_ = parse_slice("", statistics.sizes);
            }
            values_ = {query_, slice_, statistics, qt(answer.result.warning)};
            if (std::exchange(awaits_first_nan_, false) && statistics.nans > 0) {
                element_ = block_corner_ = statistics.worst;
            }
        }
        absence_ = values_ ? QString() : explain(answer.error);
        Q_EMIT values_changed();
    });
}

QString Inspection::explain(const std::string& error) const {
    const Capture& capture = session_.document()->capture;
    if (session_.engine().state() == ReplayEngine::State::unconnected) {
        return "There are no values until the host is connected.";
    }
    if (!capture.main().has_state && capture.options.remote.file.empty()) {
        return "There are no values: this capture holds no tensors. To see them, capture the model again, "
               "and save it with its tensors.";
    }
    if (session_.engine().state() == ReplayEngine::State::unavailable &&
        error.find("needs one to be replayed") != std::string::npos) {
        return "There are no values: " + qt(error) + ".";
    }
    if (session_.engine().state() == ReplayEngine::State::unavailable) {
        return qt(
            fmt::format("There are no values: {}\n\nValues come from replaying the capture, which needs a "
                        "Python with PyTorch and graphstep's engine. It was made with Python {} and PyTorch "
                        "{}. Choose the interpreter, and any modules with custom ops, in File ▸ Settings.",
                        error.ends_with('.') || error.ends_with('?') ? error : error + '.',
                        capture.environment.python, capture.environment.torch));
    }
    return "Not computed: " + qt(error) + ".";
}

void Inspection::set_element(std::int64_t element, bool extends) {
    element_ = element;
    block_corner_ = extends ? block_corner_ : element;
    Q_EMIT element_changed();
}

std::optional<std::vector<std::int64_t>> Inspection::element_index() const {
    if (query_.tensor == no_id || std::ranges::count(slice_, 0, &AxisSlice::count) > 0) {
        return std::nullopt;
    }
    return index_in_tensor(slice_, element_, query_.axes);
}

void Inspection::set_element_index(const std::vector<std::int64_t>& index) {
    if (const std::optional<std::int64_t> element = place_in_slice(slice_, index, query_.axes)) {
        set_element(*element);
    }
}

}  // namespace graphstep
