#include "views/values/value_block.h"

#include <QClipboard>
#include <QGuiApplication>

#include "core/base/text.h"
#include "views/theme/widgets.h"

namespace graphstep {

void copy_block(Session& session, const ShownValues& values) {
    const Inspection& inspection = session.inspection();
    const std::vector<AxisSlice> block =
        block_between(values.slice, inspection.block_corner(), inspection.element(), values.query.axes);
    const std::int64_t elements = Tensor{.sizes = sliced_sizes(block)}.element_count();
    if (elements > most_cells) {
        Q_EMIT session.failed(qt(fmt::format(
            "Nothing was copied: the block has {}, and the limit is {}. Tensor ▸ Save Tensor has none.",
            count_text(elements, "element"), grouped_digits(most_cells))));
        return;
    }
    TensorQuery query = values.query;
    if (query.held) {
        const std::vector<AxisSlice> theirs =
            parse_slice(query.held->slice, session.document()->run().tensors[query.held->tensor].sizes);
        query.held->slice =
            slice_text(block_between(theirs, inspection.block_corner(), inspection.element(), query.axes));
    }
    query.slice = slice_text(block);
    const TensorGridLayout table(TensorGridLayout::Kind::table, sliced_sizes(permuted(block, query.axes)));
    session.playback().request(
        CellsRequest{query, {0, table.rows(), 0, table.columns()}}, &session, [&session](const auto& answer) {
            if (!answer.is_done()) {
                Q_EMIT session.failed("Nothing was copied: " + qt(answer.error) + ".");
                return;
            }
            std::string text;
            for (std::int64_t cell = 0; const std::string& value : answer.result.texts) {
                text += (cell == 0 ? "" : cell % answer.result.window.columns == 0 ? "\n" : "\t") + value;
                ++cell;
            }
            QGuiApplication::clipboard()->setText(QString::fromStdString(text));
        });
}

}  // namespace graphstep
