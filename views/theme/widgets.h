#pragma once

#include <QBoxLayout>
#include <QLabel>
#include <QString>

#include <filesystem>
#include <string_view>

class QAction;
class QLineEdit;
class QPushButton;
class QSpinBox;
class QToolButton;

namespace graphstep {

/// Text from a capture or a model, with control characters replaced.
QString qt(std::string_view text);
/// The same, with spaces for tabs and newlines.
QString qt_line(std::string_view text);
/// The same, escaped for rich text.
QString html(std::string_view text);
/// Qt guesses whether a tooltip is rich text, so this makes sure that it is, with `text` escaped.
QString tooltip(const QString& text);
/// An error's text with a capital, unless it begins with a name, and a full stop.
QString sentence(QString text);
QString qt_path(const std::filesystem::path& path);
std::filesystem::path native_path(const QString& path);

/// Shows its text as it is, never as markup. resources/window.qss lists the roles.
QLabel* plain_label(const QString& text = {}, const char* role = "");
/// The same, but wrapping, selectable, and never widening its panel.
QLabel* paragraph(const char* role = "");
QPushButton* push_button(const QString& text, const char* role);
QLineEdit* line_edit(const char* name, const QString& text, const QString& placeholder);
QSpinBox* spin_box(int value, int highest, const QString& suffix);
/// Changes a property that the style sheet selects on.
void restyle(QWidget* widget, const char* property, const char* value);

/// A button that is only there while its action is enabled.
QToolButton* button_while_enabled(QAction* action);

/// Fills `panel` with a scroll area, and returns what scrolls in it when the panel is too small.
QWidget* scrolling_content(QWidget* panel);
QVBoxLayout* column(QWidget* parent, int margin, int spacing);
QHBoxLayout* row(QWidget* parent, int margin, int spacing);

}  // namespace graphstep
