#include "views/theme/widgets.h"

#include <QAction>
#include <QFile>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QSpinBox>
#include <QStyle>
#include <QToolButton>

#include "core/base/text.h"

namespace graphstep {
namespace {

template <typename Layout>
Layout* layout_for(QWidget* parent, int margin, int spacing) {
    auto* layout = new Layout(parent);
    layout->setContentsMargins(margin, margin, margin, margin);
    layout->setSpacing(spacing);
    return layout;
}

}  // namespace

QString qt(std::string_view text) {
    return QString::fromStdString(printable(text));
}

QString qt_line(std::string_view text) {
    return QString::fromStdString(one_line(text));
}

QString html(std::string_view text) {
    return qt(text).toHtmlEscaped();
}

QString tooltip(const QString& text) {
    return "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

QString sentence(QString text) {
    static const QStringList openers{"a",      "an",     "the",      "there", "no",   "index", "line",
                                     "values", "cannot", "expected", "both",  "each", "it",    "in"};
    if (openers.contains(text.section(' ', 0, 0))) {
        text[0] = text[0].toUpper();
    }
    return text.endsWith('.') ? text : text + '.';
}

QString qt_path(const std::filesystem::path& path) {
    return QFile::decodeName(path.c_str());
}

std::filesystem::path native_path(const QString& path) {
    return QFile::encodeName(path).toStdString();
}

QLabel* plain_label(const QString& text, const char* role) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    label->setProperty("role", role);
    return label;
}

QLabel* paragraph(const char* role) {
    QLabel* label = plain_label({}, role);
    label->setWordWrap(true);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setMinimumWidth(1);
    return label;
}

QPushButton* push_button(const QString& text, const char* role) {
    auto* made = new QPushButton(text);
    made->setProperty("role", role);
    return made;
}

QLineEdit* line_edit(const char* name, const QString& text, const QString& placeholder) {
    auto* edit = new QLineEdit(text);
    edit->setObjectName(name);
    edit->setPlaceholderText(placeholder);
    return edit;
}

QSpinBox* spin_box(int value, int highest, const QString& suffix) {
    auto* box = new QSpinBox;
    box->setRange(0, highest);
    box->setValue(value);
    box->setSuffix(suffix);
    return box;
}

void restyle(QWidget* widget, const char* property, const char* value) {
    widget->setProperty(property, value);
    widget->style()->unpolish(widget);
    widget->style()->polish(widget);
}

QToolButton* button_while_enabled(QAction* action) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setVisible);
    return button;
}

QWidget* scrolling_content(QWidget* panel) {
    auto* scroller = new QScrollArea;
    scroller->setFrameShape(QFrame::NoFrame);
    scroller->setFocusPolicy(Qt::NoFocus);
    scroller->setWidgetResizable(true);
    scroller->setWidget(new QWidget);
    column(panel, 0, 0)->addWidget(scroller);
    return scroller->widget();
}

QVBoxLayout* column(QWidget* parent, int margin, int spacing) {
    return layout_for<QVBoxLayout>(parent, margin, spacing);
}

QHBoxLayout* row(QWidget* parent, int margin, int spacing) {
    return layout_for<QHBoxLayout>(parent, margin, spacing);
}

}  // namespace graphstep
