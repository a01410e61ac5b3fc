#include "tests/window/monkey.h"

#include <QApplication>
#include <QFileDialog>
#include <QHelpEvent>
#include <QLineEdit>
#include <QTest>
#include <QThread>
#include <QWheelEvent>

#include "tests/window/driver.h"
#include "views/commands/shortcut_sheet.h"
#include "views/export/export_dialog.h"
#include "views/keys/command_list.h"
#include "views/notice/prompt_dialog.h"

namespace graphstep {
namespace {

const QStringList& monkey_texts() {
    static const QStringList texts{
        "0",      "3",         "-1",   "nan",         "1e-3",       "0, :",      ":, 1:3",
        "[0, 0]", "...",       "op 2", "type conv*",  "nan or inf", "abs > 0.5", "relu",
        "add",    "reference", "<b>&", "99999999999", "",           "dark",      "step"};
    return texts;
}

QString name_of_widget(const QWidget* widget) {
    return widget->metaObject()->className() +
           (" " + widget->objectName() + " in " +
            (widget->parentWidget() != nullptr ? widget->parentWidget()->objectName() : QString()));
}

void turn_wheel(QWidget* widget, QPointF at, int turn, Qt::KeyboardModifiers modifiers) {
    QWheelEvent wheel(at, widget->mapToGlobal(at), {}, {0, turn}, Qt::NoButton, modifiers, Qt::NoScrollPhase,
                      false);
    QApplication::sendEvent(widget, &wheel);
}

}  // namespace

Monkey::Monkey(MainWindow& window, unsigned seed, QStringList files, QString folder)
    : window_(window), random_(seed), files_(std::move(files)), folder_(std::move(folder)) {
    QObject::connect(&save_and_exit_, &QTimer::timeout, [] {
        if (QThread::currentThread()->loopLevel() > 0) {
            back_out();
        }
    });
    save_and_exit_.start(20);
}

void Monkey::back_out() {
    while (QWidget* popup = QApplication::activePopupWidget()) {
        popup->close();
    }
    while (auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget())) {
        dialog->reject();
    }
    // The manual is not modal.
    for (QWidget* shown : QApplication::topLevelWidgets()) {
        if (qobject_cast<QDialog*>(shown) != nullptr) {
            shown->close();
        }
    }
}

QString Monkey::act() {
    if (QWidget* popup = QApplication::activePopupWidget()) {
        return answer_popup(popup);
    }
    if (auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget())) {
        return answer_dialog(dialog);
    }
    window_.show();
    window_.activateWindow();
    const int choice = below(100);
    if (choice < (window_.windowTitle() == "graphstep" ? 50 : window_.session().document() ? 1 : 5)) {
        return open_file();
    }
    if (choice >= 98) {
        window_.resize(700 + below(1000), 450 + below(600));
        return "resize";
    }
    return choice < 42 ? run_command() : choice < 72 ? use_mouse(&window_) : use_keys(&window_);
}

QString Monkey::open_file() {
    const QString file = one_of(files_);
    window_.opener().open_file(file);
    return "open " + file;
}

QString Monkey::run_command() {
    std::vector<Command> commands = menu_commands(window_);
    std::erase_if(commands, std::not_fn(&Command::is_enabled));
    const Command command = one_of(commands);
    command.run();
    return command.full_title();
}

QPoint Monkey::point_in(const QWidget* widget) {
    return {below(std::max(widget->width(), 1)), below(std::max(widget->height(), 1))};
}

QWidget* Monkey::widget_in(QWidget* top) {
    QList<QWidget*> widgets = top->findChildren<QWidget*>();
    widgets.removeIf([top](const QWidget* widget) {
        return widget->window() != top || !widget->isEnabled() || widget->focusPolicy() == Qt::NoFocus ||
               !is_on_screen(widget);
    });
    return widgets.isEmpty() ? nullptr : one_of(widgets);
}

QString Monkey::use_mouse(QWidget* top) {
    // By area, which favours the views, or by widget, which favours the buttons.
    QWidget* chosen = below(2) == 0 ? top->childAt(point_in(top)) : widget_in(top);
    if (chosen == nullptr) {
        return "miss";
    }
    const QString name = name_of_widget(chosen);
    const QPoint at = chosen->mapTo(top, point_in(chosen));
    const QPointer<QWindow> screen = top->windowHandle();
    QWidget* under = top->childAt(at) != nullptr ? top->childAt(at) : top;
    const Qt::KeyboardModifiers modifiers =
        one_of(std::array{Qt::NoModifier, Qt::NoModifier, Qt::ShiftModifier, Qt::ControlModifier});
    const int choice = below(10);
    if (choice == 0) {
        turn_wheel(under, under->mapFrom(top, at), below(1200) - 600, modifiers);
    } else if (choice == 1) {
        QContextMenuEvent menu(QContextMenuEvent::Mouse, under->mapFrom(top, at), top->mapToGlobal(at));
        QApplication::sendEvent(under, &menu);
    } else if (choice == 2) {
        QHelpEvent help(QEvent::ToolTip, under->mapFrom(top, at), top->mapToGlobal(at));
        QApplication::sendEvent(under, &help);
    } else if (choice == 3) {
        QTest::mouseDClick(screen, Qt::LeftButton, {}, at);
    } else {
        const QPoint to = choice < 6 ? chosen->mapTo(top, point_in(chosen)) : at;
        QTest::mousePress(screen, Qt::LeftButton, modifiers, at);
        if (screen && to != at) {
            QTest::mouseMove(screen, to);
        }
        if (screen) {
            QTest::mouseRelease(screen, Qt::LeftButton, modifiers, to);
        }
    }
    return QString("mouse %1 on ").arg(choice) + name;
}

QString Monkey::use_keys(QWidget* top) {
    QWidget* widget = widget_in(top);
    if (widget == nullptr) {
        return "miss";
    }
    widget->setFocus();
    const QString name = name_of_widget(widget);
    if (auto* field = qobject_cast<QLineEdit*>(widget)) {
        const QString text = one_of(monkey_texts());
        field->setText(text);
        QTest::keyClick(field, Qt::Key_Return);
        return "type " + text + " in " + name;
    }
    QList<QKeySequence> keys{Qt::Key_Up,  Qt::Key_Down,  Qt::Key_Left,   Qt::Key_Right,
                             Qt::Key_End, Qt::Key_Space, Qt::Key_Return, Qt::Key_Tab};
    for (const Command& command : view_commands(*widget)) {
        keys += command.keys;
    }
    const QKeySequence chosen = one_of(keys);
    QTest::keySequence(widget, chosen);
    return chosen.toString() + " in " + name;
}

QString Monkey::answer_popup(QWidget* popup) {
    if (below(4) == 0) {
        popup->close();
        return "close a popup";
    }
    if (auto* search = popup->findChild<QLineEdit*>()) {
        search->setText(one_of(monkey_texts()));
    }
    const QPointer<QWidget> target = popup->focusWidget() != nullptr ? popup->focusWidget() : popup;
    for (int step = below(8); step >= 0; --step) {
        QTest::keyClick(target, Qt::Key_Down);
    }
    QTest::keyClick(target, Qt::Key_Return);
    return "choose in a popup";
}

QString Monkey::answer_dialog(QDialog* dialog) {
    const QString title = dialog->windowTitle();
    if (auto* chooser = qobject_cast<QFileDialog*>(dialog);
        chooser != nullptr && chooser->fileMode() != QFileDialog::Directory) {
        const QString file =
            chooser->acceptMode() == QFileDialog::AcceptOpen
                ? one_of(files_)
                : QString("%1/%2.%3").arg(folder_).arg(random_()).arg(chooser->defaultSuffix());
        chooser->findChild<QLineEdit*>("fileNameEdit")->setText(file);
        dialog->accept();
        return title + ": " + file;
    }
    const bool is_harmless = dynamic_cast<ExportDialog*>(dialog) != nullptr ||
                             dynamic_cast<ShortcutSheet*>(dialog) != nullptr ||
                             (dynamic_cast<PromptDialog*>(dialog) != nullptr && !title.contains("Host"));
    if (!is_harmless || below(5) == 0) {
        dialog->reject();
        return "cancel " + title;
    }
    return title + ": " + (below(3) == 0 ? use_mouse(dialog) : use_keys(dialog));
}

}  // namespace graphstep
