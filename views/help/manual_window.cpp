#include "views/help/manual_window.h"

#include <QDesktopServices>
#include <QDir>
#include <QLineEdit>
#include <QListWidget>
#include <QRegularExpression>
#include <QScreen>
#include <QScrollBar>
#include <QTextBlock>
#include <QTextBrowser>

#include "core/base/installation.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int widest_picture = 760;
constexpr int path_of_page = Qt::UserRole;

class ManualPage : public QTextBrowser {
public:
    ManualPage() {
        setObjectName("manual_page");
        setOpenLinks(false);
        connect(this, &QTextBrowser::anchorClicked, this, [this](const QUrl& link) {
            if (const QUrl target = source().resolved(link); !target.isLocalFile()) {
                QDesktopServices::openUrl(target);
            } else if (target.path().endsWith(".md") && QFile::exists(target.toLocalFile())) {
                setSource(target);
            }
        });
        connect(this, &QTextBrowser::sourceChanged, this, &ManualPage::go_to_heading);
    }

    QVariant loadResource(int type, const QUrl& name) override {
        if (type != QTextDocument::ImageResource) {
            return QTextBrowser::loadResource(type, name);
        }
        QImage picture(source().resolved(name).toLocalFile());
        const double ratio = devicePixelRatio();
        if (picture.width() > widest_picture) {
            picture =
                picture.scaledToWidth(static_cast<int>(widest_picture * ratio), Qt::SmoothTransformation);
            picture.setDevicePixelRatio(ratio);
        }
        return picture;
    }

private:
    /// Qt gives Markdown's headings no anchors.
    void go_to_heading(const QUrl& page) {
        static const QRegularExpression signs(R"([^\w\- ])");
        document()->setDocumentMargin(16);
        for (QTextBlock block = document()->begin(); page.hasFragment() && block.isValid();
             block = block.next()) {
            if (block.blockFormat().headingLevel() > 0 &&
                block.text().toLower().remove(signs).replace(' ', '-') == page.fragment()) {
                moveCursor(QTextCursor::End);
                return setTextCursor(QTextCursor(block));
            }
        }
    }
};

}  // namespace

ManualWindow::ManualWindow(QWidget* parent) : QDialog(parent) {
    setWindowTitle("The graphstep Manual");
    setAttribute(Qt::WA_DeleteOnClose);
    auto* page = new ManualPage;
    auto* pages = new QListWidget;
    pages->setObjectName("manual_pages");
    pages->setFixedWidth(230);
    pages->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    QLineEdit* search = line_edit("manual_search", {}, "Search all pages");
    search->setClearButtonEnabled(true);

    const QDir folder(qt_path(manual_folder()));
    std::vector<QString> texts;
    for (const QFileInfo& entry :
         folder.entryInfoList({"README.md"}) +
             QDir(folder.filePath("docs")).entryInfoList({"*.md"}, QDir::Files, QDir::Name)) {
        QFile file(entry.filePath());
        texts.push_back(file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString());
        (new QListWidgetItem(texts.back().section('\n', 0, 0).mid(2).remove('`'), pages))
            ->setData(path_of_page, entry.filePath());
    }
    QVBoxLayout* side = column(nullptr, 0, 6);
    side->addWidget(search);
    side->addWidget(pages);
    search->setFixedWidth(pages->width());
    QHBoxLayout* layout = row(this, 8, 8);
    layout->addLayout(side);
    layout->addWidget(page, 1);
    resize(QSize(1100, 800).boundedTo(screen()->availableSize() * 0.9));

    const auto find_next = [page, search] {
        if (!page->find(search->text())) {
            page->moveCursor(QTextCursor::Start);
            page->find(search->text());
        }
    };
    connect(pages, &QListWidget::currentItemChanged, page, [page, find_next](const QListWidgetItem* item) {
        if (item != nullptr) {
            page->setSource(QUrl::fromLocalFile(item->data(path_of_page).toString()));
            find_next();
        }
    });
    connect(page, &QTextBrowser::sourceChanged, pages, [pages](const QUrl& shown) {
        const QSignalBlocker quiet(pages);
        pages->setCurrentRow(
            pages->model()
                ->match(pages->model()->index(0, 0), path_of_page, shown.toLocalFile(), 1, Qt::MatchExactly)
                .value(0)
                .row());
    });
    connect(search, &QLineEdit::textChanged, pages, [pages, texts](const QString& wanted) {
        for (int index = 0; index < pages->count(); ++index) {
            pages->item(index)->setHidden(!texts[index].contains(wanted, Qt::CaseInsensitive));
        }
    });
    connect(search, &QLineEdit::returnPressed, page, find_next);
    pages->count() > 0 ? pages->setCurrentRow(0)
                       : page->setPlainText("The manual is missing from " + folder.path() + ".");
}

}  // namespace graphstep
