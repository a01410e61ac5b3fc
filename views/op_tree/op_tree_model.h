#pragma once

#include <QAbstractItemModel>
#include <QIcon>

#include "views/session/document.h"

namespace graphstep {

class OpTreeModel : public QAbstractItemModel {
public:
    enum Column { name_column, output_column, time_column, op_column, column_count };

    explicit OpTreeModel(QObject* parent = nullptr);
    void set_document(DocumentPtr document);
    /// Gives an icon that takes the place of a finding's, or a null one.
    std::function<QIcon(NodeId)> mark_of;
    QModelIndex index_of(NodeId node) const;
    static NodeId node_at(const QModelIndex& index) {
        return index.isValid() ? static_cast<NodeId>(index.internalId()) : Outline::root;
    }

    QModelIndex index(int row, int column, const QModelIndex& parent) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent) const override;
    int columnCount(const QModelIndex& /*parent*/) const override { return column_count; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QString text(const OutlineNode& node, int column) const;

    DocumentPtr document_;
    QIcon error_icon_;
    QIcon warning_icon_;
};

}  // namespace graphstep
