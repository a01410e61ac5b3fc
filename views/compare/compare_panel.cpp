#include "views/compare/compare_panel.h"

#include <QCoreApplication>
#include <QSplitter>
#include <QTabBar>

#include "views/compare/tensor_comparison.h"
#include "views/diff/diff_panel.h"
#include "views/theme/widgets.h"
#include "views/tolerance/tolerance_panel.h"

namespace graphstep {

ComparePanel::ComparePanel(Session& session)
    : session_(session),
      tabs_(new QTabBar),
      whole_run_(new QSplitter),
      tensor_(new TensorComparison(session)) {
    auto* ops = new DiffPanel(session);
    auto* errors = new TolerancePanel(session);
    tabs_->setObjectName("compare_parts");
    tabs_->setDrawBase(false);
    tabs_->setExpanding(false);
    tabs_->setProperty("role", "compact");
    for (const char* title : {"Ops", "Values", "This tensor"}) {
        tabs_->addTab(title);
    }
    auto* halves = new QSplitter(Qt::Vertical);
    for (const auto& [splitter, first, second] :
         {std::tuple<QSplitter*, QWidget*, QWidget*>(whole_run_, ops, errors),
          {halves, whole_run_, tensor_}}) {
        splitter->addWidget(first);
        splitter->addWidget(second);
        splitter->setChildrenCollapsible(false);
        splitter->setSizes({5000, 5000});
    }
    halves->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addWidget(tabs_);
    layout->addWidget(halves, 1);

    connect(ops, &DiffPanel::summed_up, this,
            [this](const QString& text) { tabs_->setTabText(static_cast<int>(Part::ops), "Ops: " + text); });
    connect(errors, &TolerancePanel::summed_up, this, [this](const QString& text) {
        tabs_->setTabText(static_cast<int>(Part::errors), "Values: " + text);
    });
    connect(tabs_, &QTabBar::currentChanged, this, &ComparePanel::arrange);
    connect(&session.inspection(), &Inspection::held_changed, this, &ComparePanel::arrange);
    arrange();
}

void ComparePanel::show_part(Part part) {
    if (part != Part::tensor) {
        session_.inspection().release();
    }
    tabs_->setCurrentIndex(static_cast<int>(part));
    // The caller may give the focus to its largest view, so that must have its size now.
    QCoreApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
}

void ComparePanel::resizeEvent(QResizeEvent* /*event*/) {
    arrange();
}

void ComparePanel::arrange() {
    constexpr QSize room_for_all(1000, 720);
    const bool is_held = session_.inspection().held().has_value();
    const bool shows_all = !is_held && size().expandedTo(room_for_all) == size();
    const Part chosen = is_held ? Part::tensor : static_cast<Part>(tabs_->currentIndex());
    tabs_->setVisible(!is_held && !shows_all);
    whole_run_->setVisible(shows_all || chosen != Part::tensor);
    whole_run_->widget(0)->setVisible(shows_all || chosen == Part::ops);
    whole_run_->widget(1)->setVisible(shows_all || chosen == Part::errors);
    tensor_->setVisible(shows_all || chosen == Part::tensor);
}

}  // namespace graphstep
