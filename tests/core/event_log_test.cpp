#include <gtest/gtest.h>

#include <set>

#include "core/base/files.h"
#include "core/log/capture_file.h"
#include "core/report/event_json.h"
#include "tests/core/log_fixtures.h"
#include "tests/core/refusal.h"

namespace graphstep {
namespace {

class EventLog : public testing::Test {
protected:
    EventLog() { write_file(path, ""); }

    std::vector<Event> read_back() {
        std::vector<Event> events;
        read_events(path, names = {}, [&](const Event& event) { events.push_back(event); });
        return events;
    }

    TemporaryFolder folder;
    std::filesystem::path path = folder.path() / "process-1.gslog";
    LogBuilder log = log_with_every_event();
    LogSymbols names;
};

TEST_F(EventLog, KeepsEveryKindOfEvent) {
    log.write(path, 3);
    EXPECT_TRUE(read_back() == log.events);
    EXPECT_TRUE(names == log.names);
    std::set<std::string_view> kinds;
    std::ranges::transform(log.events, std::inserter(kinds, kinds.end()), event_name);
    EXPECT_EQ(kinds.size(), std::variant_size_v<Event::Detail>);
}

TEST_F(EventLog, AReaderSeesWhatIsCommittedAndThenAGap) {
    log.events.resize(4);
    log.write(path, 2);
    LogWriter writer(path);
    EventBuffer more;
    more.add({.number = 4, .what = ProcessEnd()});
    writer.add_chunk(ChunkKind::events, more.chunk({}));

    const std::vector<Event> before = read_back();
    ASSERT_EQ(before.size(), 5U);
    ASSERT_NE(before.back().as<Gap>(), nullptr);
    EXPECT_EQ(before.back().as<Gap>()->missing, event_group::all);
    writer.commit();
    EXPECT_NE(read_back().back().as<ProcessEnd>(), nullptr);
}

TEST_F(EventLog, ChunksCannotBeLostOrExchanged) {
    for (const char* damage : {"DELETE FROM chunks WHERE number = 2", "DELETE FROM chunks WHERE number = 7",
                               "UPDATE head SET chunk = 3",
                               "UPDATE chunks SET (checksum, bytes) = (SELECT checksum, bytes FROM chunks "
                               "WHERE number = 3) WHERE number = 2"}) {
        write_file(path, "");
        log.write(path, 3);
        Database(path, Database::Access::write).execute(damage);
        EXPECT_NE(refusal_of([&] { read_back(); }).find("is damaged"), std::string::npos) << damage;
    }
}

TEST_F(EventLog, RefusesAnEventThatRefersToNothing) {
    log.at(1, Replay{0, 9}).write(path, 100);
    EXPECT_NE(refusal_of([&] { read_back(); }).find("does not have"), std::string::npos);
}

TEST_F(EventLog, IsNotTakenForACapture) {
    log.write(path, 100);
    EXPECT_TRUE(is_process_log(path));
    EXPECT_NE(refusal_of([&] { CaptureReader(path).read(); }).find("not a capture"), std::string::npos);
    EXPECT_THROW(require_replaceable_by_capture(path), InputError);
}

}  // namespace
}  // namespace graphstep
