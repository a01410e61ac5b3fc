#include "views/notice/verdict_banner.h"

#include <QToolButton>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/notice/marks.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

VerdictBanner::VerdictBanner(Session& session)
    : session_(session),
      icon_(new IconLabel(20)),
      title_(plain_label({}, "heading")),
      reason_(paragraph()),
      made_up_(made_up_mark("capture_made_up")),
      emulated_(emulation_mark("capture_emulated")),
      rank_(plain_label({}, "heading")),
      facts_(plain_label({}, "muted")) {
    title_->setObjectName("verdict");
    reason_->setObjectName("verdict_reason");
    rank_->setObjectName("capture_rank");
    QHBoxLayout* layout = row(this, 8, 10);
    layout->setContentsMargins(8, 5, 8, 5);
    layout->addWidget(icon_);
    layout->addWidget(title_);
    layout->addWidget(reason_, 1);
    layout->addWidget(made_up_, 0, Qt::AlignVCenter);
    layout->addWidget(emulated_, 0, Qt::AlignVCenter);
    layout->addWidget(rank_);
    layout->addWidget(facts_);
    connect(&session, &Session::document_changed, this, &VerdictBanner::refresh);
    refresh();
}

void VerdictBanner::add_button(QAction* action) {
    static_cast<QBoxLayout*>(layout())->insertWidget(0, button_while_enabled(action));
}

void VerdictBanner::add_offer(QAction* action) {
    static_cast<QBoxLayout*>(layout())->insertWidget(layout()->indexOf(reason_) + 1,
                                                     button_while_enabled(action));
}

void VerdictBanner::refresh() {
    setVisible(session_.document() != nullptr);
    if (!session_.document()) {
        return;
    }
    const Capture& capture = session_.document()->capture;
    const Finding* const non_finite = non_finite_replay(capture.findings);
    const bool good = capture.verdict == Verdict::replayable && non_finite == nullptr;
    const bool unknown =
        !good && (capture.verdict == Verdict::not_checked || capture.verdict == Verdict::replayable);
    restyle(this, "tone", good ? "good" : unknown ? "caution" : "bad");
    icon_->set_icon(good      ? icon("good", &Colors::good)
                    : unknown ? icon("warning", &Colors::warning)
                              : icon("error", &Colors::error));
    title_->setText(qt(verdict_title(capture.verdict)));
    std::string reason = verdict_reason(capture);
    if (non_finite != nullptr) {
        reason = fmt::format(
            "{} replay {} leaves a NaN or an infinity.",
            capture.verdict == Verdict::replayable ? "The capture is sound, but" : reason + " Also,",
            non_finite->replay);
    } else if (const auto warnings =
                   std::ranges::count(capture.findings, Severity::warning, &Finding::severity);
               warnings > 0) {
        reason += fmt::format(" There {} {}.", warnings == 1 ? "is" : "are", count_text(warnings, "warning"));
    }
    if (const std::optional<FindingChanges>& changes = session_.changes()) {
        int remaining = 0;
        int added = 0;
        for (std::size_t index = 0; index < capture.findings.size(); ++index) {
            (changes->remains[index] ? remaining : added) +=
                capture.findings[index].severity != Severity::note ? 1 : 0;
        }
        reason += fmt::format(" Since the last capture: {} fixed, {} remaining, {} new.",
                              changes->fixed.size(), remaining, added);
    }
    reason_->setText(qt(reason));
    const Membership& job = capture.environment.job;
    made_up_->setVisible(job.peers == Peers::imitated);
    rank_->setVisible(job.peers != Peers::none);
    rank_->setText(QString("Rank %1 of %2").arg(job.rank).arg(job.world_size));
    rank_->setToolTip(tooltip(qt(rank_text(job))));
    emulated_->setVisible(capture.options.emulated);
    facts_->setText(qt(fmt::format(
        "{}{} · {} · PyTorch {}", capture.options.mode.empty() ? "" : capture.options.mode + " mode · ",
        count_text(std::ssize(capture.main().ops), "op"), device_text(capture), capture.environment.torch)));
}

}  // namespace graphstep
