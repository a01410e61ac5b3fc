#pragma once

#include <QKeySequence>
#include <QObject>

#include <functional>
#include <vector>

class QKeyEvent;

namespace graphstep {

/// The keypad counts as the main keys, and the Shift that it takes to type a sign does not count.
QKeyCombination plain_keys(const QKeyEvent& event);

/// The keys that work in one view. The same table runs them and tells the shortcut sheet of them.
class ViewKeys : public QObject {
    Q_OBJECT

public:
    struct Binding {
        QList<QKeyCombination> keys;
        QString description;
        std::function<void(QKeyCombination)> action;
        std::function<bool()> overrides_window;
    };

    /// It belongs to `view`. The title says where the keys work.
    ViewKeys(QWidget* view, QString title);

    /// An enabled action of the window with the same key comes first, unless `overrides_window` holds.
    void add(const QList<QKeyCombination>& keys, const QString& description, std::function<void()> action,
             std::function<bool()> overrides_window = {});
    /// Each of the two steps is -1, 0 or 1.
    void add_arrows(const QString& description, std::function<void(int right, int down)> move,
                    Qt::KeyboardModifiers modifiers = {});

    const QString& title() const { return title_; }
    const std::vector<Binding>& bindings() const { return bindings_; }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    QString title_;
    std::vector<Binding> bindings_;
};

}  // namespace graphstep
