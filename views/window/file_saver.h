#pragma once

#include "views/window/window_parts.h"

namespace graphstep {

/// Asks where to save or export what is open, and writes it off the UI thread.
class FileSaver : public QObject {
public:
    explicit FileSaver(const WindowParts& parts) : parts_(parts) {}

    /// `done` is called once the file has been written.
    void save(bool with_tensors, std::function<void()> done = {});
    bool has_saved(const DocumentPtr& document) const { return saved_.lock() == document; }
    void export_figure(ExportView view);
    void export_graph_as();
    /// A name for files that are made from the open one.
    QString suggested_stem() const;

private:
    /// Reports how it went.
    void write_in_background(const QString& path, std::function<void()> write,
                             std::function<void()> done = {});

    WindowParts parts_;
    std::weak_ptr<const Document> saved_;
};

}  // namespace graphstep
