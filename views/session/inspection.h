#pragma once

#include <QObject>
#include <QTimer>

#include "core/analysis/operands.h"
#include "core/analysis/slice.h"
#include "core/protocol/tensor_messages.h"

namespace graphstep {

class Session;

/// Values that the engine has figures for, and can be asked for more of.
struct ShownValues {
    TensorQuery query;
    /// The query's, parsed.
    std::vector<AxisSlice> slice;
    TensorStatistics statistics;
    /// Why values from a CUDA graph may not be those of a launch that does not stop.
    QString warning;

    std::vector<std::int64_t> index_of(std::int64_t element) const {
        return index_in_tensor(slice, element, query.axes);
    }
};

/// Those of which the slice takes more than one index, in the order of `axes` if there are any.
std::vector<int> long_axes(std::span<const AxisSlice> slice, std::span<const int> axes);

/// The tensor being looked at: one of the selection's operands, a slice of it, and one element of that.
class Inspection : public QObject {
    Q_OBJECT

public:
    explicit Inspection(Session& session);

    const std::vector<Operand>& operands() const { return operands_; }
    int chosen() const { return chosen_; }
    /// Null if the selection has no tensors.
    const Operand* operand() const { return chosen_ < std::ssize(operands_) ? &operands_[chosen_] : nullptr; }
    void choose(int operand);
    /// Prefers that very tensor, then another view of its storage, among the inputs or among the outputs.
    void choose_tensor(TensorId tensor, bool as_output);

    void set_slice(const QString& text);
    /// Set if the slice does not fit this tensor, which is then shown whole.
    const QString& slice_problem() const { return slice_problem_; }
    const std::vector<AxisSlice>& slice() const { return slice_; }
    /// Takes these axes last, so that they are the ones shown. It lasts while the tensors have this shape.
    void show_last(const std::vector<int>& axes);

    /// A tensor that later ones are compared with, in place of the reference's.
    struct Held {
        HeldTensor tensor;
        QString name;
    };
    const std::optional<Held>& held() const { return held_; }
    void hold();
    void release();
    /// The variable's name, or else "result of add in blocks.1".
    QString tensor_name() const;

    /// Has no tensor if there is nothing to look at.
    const TensorQuery& query() const { return query_; }
    /// The same in the op-by-op replay, whether or not a kernel is selected.
    TensorQuery op_query() const { return {query_.replay, query_.position, query_.tensor, query_.slice}; }

    const std::optional<ShownValues>& values() const { return values_; }
    /// Why there are no values. Empty while they are awaited.
    const QString& absence() const { return absence_; }
    /// Asks for them again.
    void refresh();

    /// In C order of the query's axes, within the slice.
    std::int64_t element() const { return element_; }
    /// With `extends`, it selects the block between that and the element that was marked without it.
    void set_element(std::int64_t element, bool extends = false);
    std::int64_t block_corner() const { return block_corner_; }
    /// Shows the whole tensor, and marks its first NaN as soon as the values are known.
    void show_first_nan();
    /// Its index in the whole tensor, or nothing if the slice is empty.
    std::optional<std::vector<std::int64_t>> element_index() const;
    /// Moves to an element of the whole tensor, if the slice has it.
    void set_element_index(const std::vector<std::int64_t>& index);

Q_SIGNALS:
    void operands_changed();
    void query_changed();
    void values_changed();
    void element_changed();
    void slice_cleared();
    void held_changed();

private:
    void follow_selection();
    void fetch();
    QString explain(const std::string& error) const;

    Session& session_;
    std::vector<Operand> operands_;
    int chosen_ = 0;
    std::string slice_text_;
    QString slice_problem_;
    std::vector<AxisSlice> slice_;
    TensorQuery query_;
    std::optional<ShownValues> values_;
    QString absence_;
    std::int64_t element_ = 0;
    std::int64_t block_corner_ = 0;
    bool awaits_first_nan_ = false;
    std::vector<int> axes_;
    /// That of the tensor for which `axes_` were chosen.
    std::vector<std::int64_t> shape_of_axes_;
    std::optional<Held> held_;
    /// Several changes in a row lead to one request.
    QTimer fetch_timer_;
};

}  // namespace graphstep
