#include "views/op_tree/op_tree_model.h"

#include <spdlog/fmt/fmt.h>

#include <array>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"
#include "views/op_tree/node_text.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

OpTreeModel::OpTreeModel(QObject* parent)
    : QAbstractItemModel(parent),
      error_icon_(severity_icon(Severity::error)),
      warning_icon_(severity_icon(Severity::warning)) {}

void OpTreeModel::set_document(DocumentPtr document) {
    beginResetModel();
    document_ = std::move(document);
    endResetModel();
}

QModelIndex OpTreeModel::index_of(NodeId node) const {
    return node <= Outline::root ? QModelIndex() : createIndex(document_->outline[node].row, 0, node);
}

QModelIndex OpTreeModel::index(int row, int column, const QModelIndex& parent) const {
    return hasIndex(row, column, parent)
               ? createIndex(row, column, document_->outline[node_at(parent)].children[row])
               : QModelIndex();
}

QModelIndex OpTreeModel::parent(const QModelIndex& child) const {
    return child.isValid() ? index_of(document_->outline[node_at(child)].parent) : QModelIndex();
}

int OpTreeModel::rowCount(const QModelIndex& parent) const {
    return document_ && parent.column() <= 0
               ? static_cast<int>(document_->outline[node_at(parent)].children.size())
               : 0;
}

QString OpTreeModel::text(const OutlineNode& node, int column) const {
    switch (column) {
        case name_column:
            return qt(node.title);
        case output_column: {
            if (node.kernel != no_id) {
                const CudaNode& launch = document_->capture.gpu.nodes[node.kernel];
                return qt(launch.kind == CudaNodeKind::kernel ? "grid " + shape_text(launch.grid)
                                                              : launch_text(launch));
            }
            const TensorId tensor = headline_tensor(document_->run(), node);
            return tensor == no_id ? QString() : qt(shape_text(document_->run().tensors[tensor].sizes));
        }
        case time_column:
            // The same as in the graph.
            if (node.kernel == no_id) {
                return node.tasks == 0
                           ? QString()
                           : qt(duration_text(static_cast<double>(document_->tasks->work_of(node))));
            }
            return node.duration_ns < 0 ? QString()
                                        : qt(duration_text(static_cast<double>(node.duration_ns)));
        default:
            return node.kind == OutlineNode::Kind::op ? QString::number(node.first_op) : QString();
    }
}

QVariant OpTreeModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) {
        return {};
    }
    const OutlineNode& node = document_->outline[node_at(index)];
    const bool is_name = index.column() == name_column;
    switch (role) {
        case Qt::DisplayRole:
            return text(node, index.column());
        case Qt::ToolTipRole:
            return node_tooltip(*document_, node_at(index));
        case Qt::TextAlignmentRole:
            return QVariant::fromValue((index.column() >= time_column ? Qt::AlignRight : Qt::AlignLeft) |
                                       Qt::AlignVCenter);
        case Qt::ForegroundRole:
            return node.kernel != no_id                 ? colors().muted
                   : node.tasks == 0                    ? colors().faint
                   : !is_name                           ? colors().muted
                   : node.kind == OutlineNode::Kind::op ? colors().accent
                                                        : colors().ink;
        case Qt::DecorationRole:
            if (const QIcon mark = is_name && mark_of ? mark_of(node_at(index)) : QIcon(); !mark.isNull()) {
                return mark;
            }
            if (const Finding* problem = is_name ? document_->problem_in(node_at(index)) : nullptr) {
                return problem->severity == Severity::error ? error_icon_ : warning_icon_;
            }
            return {};
        default:
            return {};
    }
}

QVariant OpTreeModel::headerData(int section, Qt::Orientation /*orientation*/, int role) const {
    if (role == Qt::TextAlignmentRole) {
        return QVariant::fromValue((section >= time_column ? Qt::AlignRight : Qt::AlignLeft) |
                                   Qt::AlignVCenter);
    }
    const bool is_replayed = document_ && document_->tasks->analysis.from_replay;
    if (role == Qt::ToolTipRole && section == time_column) {
        return is_replayed ? "The time of its work in a replay on one stream"
                           : "The time of its work in the recorded call";
    }
    return role == Qt::DisplayRole
               ? std::array{"Module or op", "Output", is_replayed ? "Replay" : "Recorded", "Op"}.at(section)
               : QVariant();
}

}  // namespace graphstep
