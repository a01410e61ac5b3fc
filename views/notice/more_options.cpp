#include "views/notice/more_options.h"

#include <QFormLayout>
#include <QToolButton>

#include "views/theme/widgets.h"

namespace graphstep {

MoreOptions::MoreOptions() : button_(new QToolButton), form_(new QFormLayout(new QWidget)) {
    button_->setObjectName("more_options");
    button_->setText("&More options");
    button_->setCheckable(true);
    button_->setAutoRaise(true);
    button_->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    button_->setArrowType(Qt::RightArrow);
    form_->setContentsMargins({});
    QVBoxLayout* layout = column(this, 0, 6);
    layout->addWidget(button_);
    layout->addWidget(form_->parentWidget());
    form_->parentWidget()->hide();
    connect(button_, &QToolButton::toggled, this, [this](bool is_open) {
        button_->setArrowType(is_open ? Qt::DownArrow : Qt::RightArrow);
        form_->parentWidget()->setVisible(is_open);
        if (!isVisible()) {
            return;
        }
        // Each layout must have the new size before the one around it asks.
        for (QWidget* holder = this; holder != window()->parentWidget(); holder = holder->parentWidget()) {
            holder->layout()->activate();
        }
        window()->resize(window()->width(), window()->minimumSizeHint().height());
    });
}

void MoreOptions::unfold() {
    button_->setChecked(true);
}

}  // namespace graphstep
