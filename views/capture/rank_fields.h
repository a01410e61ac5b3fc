#pragma once

#include <QWidget>

class QSpinBox;

namespace graphstep {

/// `--world-size` and `--rank`, in one row of a form.
class RankFields : public QWidget {
public:
    RankFields(int world_size, int rank);

    int world_size() const;
    int rank() const;

private:
    QSpinBox* world_size_;
    QSpinBox* rank_;
};

}  // namespace graphstep
