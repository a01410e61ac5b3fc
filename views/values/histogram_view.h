#pragma once

#include <QWidget>

#include "views/session/inspection.h"
#include "views/session/playback.h"

namespace graphstep {

/// How a tensor's values are spread, with a bar each for NaN and infinity at the side.
class HistogramView : public QWidget {
    Q_OBJECT

public:
    explicit HistogramView(Playback& playback);

    void show_values(const std::optional<ShownValues>& values, bool logarithmic);

protected:
    void paintEvent(QPaintEvent* event) override;
    bool event(QEvent* event) override;

private:
    QRectF plot() const;
    QString bin_text(int bin) const;
    void step_bin(int direction);
    void fetch();

    Playback& playback_;
    std::optional<ShownValues> values_;
    bool logarithmic_ = false;
    bool requested_ = false;
    std::optional<Histogram> histogram_;
    QString problem_;
    /// Chosen with the keys, or `no_id`.
    int marked_bin_ = no_id;
};

}  // namespace graphstep
