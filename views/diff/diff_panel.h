#pragma once

#include <QWidget>

#include "views/diff/diff_model.h"
#include "views/session/session.h"

class QLabel;
class QTreeView;

namespace graphstep {

class DiffPanel : public QWidget {
    Q_OBJECT

public:
    explicit DiffPanel(Session& session);

Q_SIGNALS:
    /// In a word or two.
    void summed_up(const QString& text);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void refresh();
    void span_rows();
    void choose(const QModelIndex& index);
    void show_row(const std::function<bool(const DiffModel::Row&)>& wanted, bool centred);

    Session& session_;
    DiffModel* model_;
    QTreeView* table_;
    QLabel* summary_;
    bool busy_ = false;
};

}  // namespace graphstep
