#include "views/notice/notice_bar.h"

#include <spdlog/spdlog.h>

#include <QPushButton>

#include "core/base/text.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

NoticeBar::NoticeBar() : message_(paragraph()), offer_(new QPushButton) {
    setProperty("tone", "caution");
    message_->setObjectName("notice");
    offer_->setObjectName("notice_offer");

    auto* dismiss = new QPushButton("Dismiss");
    QHBoxLayout* layout = row(this, 8, 10);
    layout->addWidget(new IconLabel(20, severity_icon(Severity::warning)));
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
    if (isHidden() || message != message_->text()) {
        spdlog::warn("{}", one_line(message.toStdString()));
    }
    message_->setText(message);
    offer_->setText(offer);
    offer_->setVisible(accept != nullptr);
    accept_ = std::move(accept);
    show();
}

}  // namespace graphstep
