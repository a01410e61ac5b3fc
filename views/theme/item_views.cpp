#include "views/theme/item_views.h"

#include <QEvent>
#include <QHeaderView>
#include <QMenu>
#include <QPainter>
#include <QRegularExpression>
#include <QStyledItemDelegate>
#include <QTreeWidget>

#include "views/keys/command_list.h"
#include "views/theme/elided.h"

namespace graphstep {
namespace {

constexpr int text_color_role = Qt::UserRole + 100;

struct TextColor {
    ColorRole role = nullptr;
    bool operator==(const TextColor&) const = default;
};

class CellDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& given,
               const QModelIndex& index) const override {
        QStyleOptionViewItem option = given;
        initStyleOption(&option, index);
        // The edge of a view that scrolls would cut a number too.
        const int visible_width = static_cast<const QAbstractItemView*>(parent())->viewport()->width();
        option.rect.setLeft(
            std::clamp(0, option.rect.left(), std::max(option.rect.left(), option.rect.right())));
        option.rect.setRight(std::min(option.rect.right(), visible_width - 1));
        const QStyle* style = option.widget->style();
        const int margin = style->pixelMetric(QStyle::PM_FocusFrameHMargin, nullptr, option.widget) + 1;
        // Of a file and its line, the line must stay.
        static const QRegularExpression place(R"(\.py:\d+\z)");
        option.textElideMode = option.text.contains(place) ? Qt::ElideMiddle : option.textElideMode;
        if (!option.features.testFlag(QStyleOptionViewItem::WrapText)) {
            option.text =
                elided(QFontMetricsF(option.font), option.text, option.textElideMode,
                       style->subElementRect(QStyle::SE_ItemViewItemText, &option, option.widget).width() -
                           2 * margin + 1);
            option.textElideMode = Qt::ElideNone;
        }
        style->drawControl(QStyle::CE_ItemViewItem, &option, painter, option.widget);
    }

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        if (const ColorRole role = index.data(text_color_role).value<TextColor>().role; role != nullptr) {
            option->palette.setColor(QPalette::Text, colors().*role);
        }
    }
};

class EmptyHint : public QObject {
public:
    explicit EmptyHint(QAbstractItemView* view) : QObject(view), view_(view) {
        view->viewport()->installEventFilter(this);
    }

protected:
    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        if (event->type() != QEvent::Paint || view_->model()->rowCount() > 0) {
            return false;
        }
        paint_hint(view_->viewport(), view_->property("empty_hint").toString());
        return true;
    }

private:
    QAbstractItemView* view_;
};

}  // namespace

void style_cells(QTreeView* view) {
    if (const QAbstractItemDelegate* own = view->itemDelegate();
        typeid(*own) == typeid(QStyledItemDelegate)) {
        view->setItemDelegate(new CellDelegate(view));
    }
}

void set_text_color(QTreeWidgetItem* item, int column, ColorRole color) {
    item->setData(column, text_color_role, QVariant::fromValue(TextColor{color}));
}

void set_empty_hint(QAbstractItemView* view, const QString& hint) {
    if (!view->property("empty_hint").isValid()) {
        new EmptyHint(view);
    }
    view->setProperty("empty_hint", hint);
    view->viewport()->update();
}

void paint_hint(QWidget* canvas, const QString& hint) {
    constexpr int widest = 520;
    const int margin = std::max((canvas->width() - widest) / 2, 10);
    QPainter painter(canvas);
    painter.setPen(colors().muted);
    painter.drawText(canvas->rect().adjusted(margin, 0, -margin, 0), Qt::AlignCenter | Qt::TextWordWrap,
                     with_commands_named(hint, *canvas->window()));
}

void add_remove_action(QAbstractItemView* list, std::function<void()> remove) {
    QAction* action =
        list->addAction("Remove", QKeySequence::Delete, list, [list, remove = std::move(remove)] {
            if (list->currentIndex().isValid()) {
                remove();
            }
        });
    action->setShortcutContext(Qt::WidgetShortcut);
    list->setContextMenuPolicy(Qt::ActionsContextMenu);
}

void add_sort_menu(QTreeView* table) {
    auto* menu = new QMenu("&Sort By", table);
    table->addAction(menu->menuAction());
    table->setContextMenuPolicy(Qt::ActionsContextMenu);
    QObject::connect(menu, &QMenu::aboutToShow, table, [table, menu] {
        menu->clear();
        for (int column = 0; column < table->header()->count(); ++column) {
            const bool descends = table->header()->sortIndicatorSection() == column &&
                                  table->header()->sortIndicatorOrder() == Qt::DescendingOrder;
            menu->addAction(
                table->model()->headerData(column, Qt::Horizontal).toString().replace("&", "&&"), table,
                [=] { table->sortByColumn(column, descends ? Qt::AscendingOrder : Qt::DescendingOrder); });
        }
    });
}

}  // namespace graphstep
