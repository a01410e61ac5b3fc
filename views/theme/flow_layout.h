#pragma once

#include <QLayout>

namespace graphstep {

/// Gives each widget the width that it asks for, and starts a new line when one is full.
class FlowLayout : public QLayout {
public:
    /// `gap` lies between neighbours on a line.
    FlowLayout(QWidget* parent, int gap);
    ~FlowLayout() override { qDeleteAll(items_); }

    void addItem(QLayoutItem* item) override { items_.append(item); }
    int count() const override { return static_cast<int>(items_.size()); }
    QLayoutItem* itemAt(int index) const override { return items_.value(index); }
    QLayoutItem* takeAt(int index) override { return index < count() ? items_.takeAt(index) : nullptr; }
    Qt::Orientations expandingDirections() const override { return {}; }
    bool hasHeightForWidth() const override { return true; }
    int heightForWidth(int width) const override { return arrange({0, 0, width, 0}, false); }
    QSize sizeHint() const override { return minimumSize(); }
    QSize minimumSize() const override;
    void setGeometry(const QRect& room) override;

private:
    /// Returns the height that it takes.
    int arrange(const QRect& room, bool moves) const;

    int gap_;
    QList<QLayoutItem*> items_;
};

}  // namespace graphstep
