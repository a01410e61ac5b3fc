#pragma once

#include <QWidget>

#include "core/import/memory_map.h"

class QComboBox;
class QLabel;
class QLineEdit;

namespace graphstep {

class AddressMapView;
class TablePanel;

/// A memory snapshot, or the allocations in the log of a process.
class AddressMapPage : public QWidget {
    Q_OBJECT

public:
    AddressMapPage();

    /// Null closes it.
    void open(std::shared_ptr<const MemoryMap> map);
    const std::shared_ptr<const MemoryMap>& map() const { return map_; }
    AddressMapView& view() const { return *view_; }
    void start_search();
    void add_way_back(QAction* action);

Q_SIGNALS:
    void map_changed();

private:
    void describe_selection();
    void explain_colors();

    std::shared_ptr<const MemoryMap> map_;
    QLineEdit* search_;
    QComboBox* device_;
    QComboBox* coloring_;
    QLabel* legend_;
    AddressMapView* view_;
    TablePanel* selection_;
    TablePanel* pools_;
};

}  // namespace graphstep
