#include "views/notice/notice_bar.h"

#include <QPushButton>

#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

NoticeBar::NoticeBar() : message_(paragraph()), offer_(new QPushButton) {
    setProperty("tone", "caution");
    message_->setObjectName("notice");
    offer_->setObjectName("notice_offer");
    auto* symbol = new QLabel;
    symbol->setPixmap(severity_icon(Severity::warning).pixmap(20));
    auto* dismiss = new QPushButton("Dismiss");
    QHBoxLayout* layout = row(this, 8, 10);
    layout->addWidget(symbol);
    layout->addWidget(message_, 1);
    layout->addWidget(offer_);
    layout->addWidget(dismiss);
    connect(dismiss, &QPushButton::clicked, this, &QWidget::hide);
    connect(offer_, &QPushButton::clicked, this, [this] {
        hide();
        std::exchange(accept_, nullptr)();
    });
    hide();
}

void NoticeBar::report(const QString& message, const QString& offer, std::function<void()> accept) {
    message_->setText(message);
    offer_->setText(offer);
    offer_->setVisible(accept != nullptr);
    accept_ = std::move(accept);
    show();
}

}  // namespace graphstep
