#include "views/theme/theme.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QPointer>
#include <QProxyStyle>
#include <QSettings>
#include <QStyleHints>
#include <QToolTip>
#include <QTreeView>
#include <QWidget>

#include <cmath>
#include <vector>

#include "views/theme/item_views.h"

namespace graphstep {
namespace {

const QStringList& theme_names() {
    static const QStringList names{"system", "light", "dark"};
    return names;
}

class WindowStyle : public QProxyStyle {
public:
    WindowStyle() : QProxyStyle("Fusion") {}

    using QProxyStyle::polish;
    void polish(QWidget* widget) override {
        QProxyStyle::polish(widget);
        if (auto* view = qobject_cast<QTreeView*>(widget)) {
            style_cells(view);
        }
    }
};

struct ThemeListener {
    QPointer<QObject> context;
    std::function<void()> action;
};

std::vector<ThemeListener>& theme_listeners() {
    static std::vector<ThemeListener> listeners;
    std::erase_if(listeners, [](const ThemeListener& listener) { return listener.context.isNull(); });
    return listeners;
}

QPalette palette_of(const Colors& theme) {
    QPalette palette(theme.is_dark ? stronger(theme.chrome, 0.07) : theme.chrome, theme.chrome);
    palette.setColor(QPalette::Base, theme.paper);
    palette.setColor(QPalette::AlternateBase, theme.canvas);
    palette.setColor(QPalette::Highlight, theme.selection);
#if QT_VERSION >= QT_VERSION_CHECK(6, 6, 0)
    palette.setColor(QPalette::Accent, theme.accent);
#endif
    palette.setColor(QPalette::Link, theme.accent);
    palette.setColor(QPalette::PlaceholderText, theme.faint);
    palette.setColor(QPalette::ToolTipBase, theme.paper);
    for (const auto role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText,
                            QPalette::HighlightedText, QPalette::ToolTipText}) {
        palette.setColor(role, theme.ink);
        palette.setColor(QPalette::Disabled, role, theme.faint);
    }
    return palette;
}

QString style_sheet_of(const Colors& theme) {
    QFile file(":/window.qss");
    QString sheet = file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
    const QColor amber(0xffb400);
    // A name comes before those that it begins with.
    for (const auto& [name, color] : std::initializer_list<std::pair<const char*, QColor>>{
             {"$good_wash", tint(theme.good, 0.13)},
             {"$good_edge", tint(theme.good, 0.33)},
             {"$error_wash", tint(theme.error, 0.11)},
             {"$error_edge", tint(theme.error, 0.33)},
             {"$caution_wash", tint(amber, 0.14)},
             {"$caution_edge", tint(amber, 0.36)},
             {"$accent_edge", tint(theme.accent, 0.33)},
             {"$accent_strong", stronger(theme.accent, 0.3)},
             {"$hover", stronger(theme.chrome, 0.09)},
             {"$outline", stronger(theme.rule, 0.14)},
             {"$ink", theme.ink},
             {"$muted", theme.muted},
             {"$faint", theme.faint},
             {"$rule", theme.rule},
             {"$paper", theme.paper},
             {"$canvas", theme.canvas},
             {"$chrome", theme.chrome},
             {"$accent", theme.accent},
             {"$selection", theme.selection},
             {"$good", theme.good},
             {"$error", theme.error},
             {"$warning", theme.warning}}) {
        sheet.replace(name, color.name());
    }
    return sheet;
}

void show_theme() {
    const bool dark = chosen_theme() == Theme::system
                          ? QGuiApplication::styleHints()->colorScheme() == Qt::ColorScheme::Dark
                          : chosen_theme() == Theme::dark;
    if (dark == colors().is_dark && !qApp->styleSheet().isEmpty()) {
        return;
    }
    set_colors(dark ? dark_colors() : light_colors());
    QApplication::setPalette(palette_of(colors()));
    QToolTip::setPalette(QApplication::palette());
    qApp->setStyleSheet(style_sheet_of(colors()));
    for (const ThemeListener& listener : std::vector(theme_listeners())) {
        listener.action();
    }
    std::ranges::for_each(QApplication::allWidgets(), [](QWidget* widget) { widget->update(); });
}

}  // namespace

void apply_theme() {
    QApplication::setStyle(new WindowStyle);
    QApplication::setWindowIcon(icon("graphstep"));
    show_theme();
    QObject::connect(QGuiApplication::styleHints(), &QStyleHints::colorSchemeChanged, qApp, show_theme,
                     Qt::QueuedConnection);
}

Theme chosen_theme() {
    return static_cast<Theme>(
        std::max<qsizetype>(theme_names().indexOf(QSettings().value("theme").toString()), 0));
}

void choose_theme(Theme theme) {
    QSettings().setValue("theme", theme_names().at(static_cast<int>(theme)));
    show_theme();
}

void on_theme_change(QObject* context, std::function<void()> action) {
    theme_listeners().push_back({context, std::move(action)});
}

QFont code_font() {
    QFont font = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    font.setFamilies({font.family(), "DejaVu Sans Mono", "Source Code Pro", "Inconsolata"});
    font.setStyleHint(QFont::Monospace);
    font.setPointSizeF(QApplication::font().pointSizeF());
    return font;
}

double hairline(double device_pixel_ratio) {
    return std::max(std::floor(device_pixel_ratio), 1.0) / device_pixel_ratio;
}

}  // namespace graphstep
