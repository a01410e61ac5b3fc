#pragma once

#include <QWidget>

#include "views/session/session.h"

class QCheckBox;
class QLabel;
class QLineEdit;
class QStackedWidget;
class QTabBar;

namespace graphstep {

class CellGrid;
class HeatMap;
class HistogramView;

/// Tensors of one shape side by side, each as a grid, a heat map, a mosaic, a histogram or an image. They
/// scroll and zoom together, and mark the inspection's element.
class ValueView : public QWidget {
public:
    /// A pane for each name. With several, the names are shown.
    ValueView(Session& session, const QStringList& names);

    /// Without values, the pane shows `absence`, or waits if that is empty.
    void show_values(int pane, const std::optional<ShownValues>& values, const QString& absence = {});
    /// By its position among the tabs.
    void set_kind(int kind);
    void focus_values();
    void set_title(int pane, const QString& title);

private:
    struct Pane {
        std::optional<ShownValues> values;
        QString absence;
        QStackedWidget* pages;
        QLabel* message;
        CellGrid* grid;
        HeatMap* map;
        HistogramView* histogram;
        QLabel* caption;
        QLabel* title;
    };

    QWidget* add_pane(const QString& name, bool titled);
    void link(const Pane& from, const Pane& to);
    PictureSpec look_for(const Pane& pane) const;
    void redraw(Pane& pane);
    void redraw_all();
    void find_channels();
    void follow_element(Pane& pane);

    Session& session_;
    QTabBar* kinds_;
    QLineEdit* range_;
    QCheckBox* logarithmic_;
    std::vector<Pane> panes_;
};

}  // namespace graphstep
