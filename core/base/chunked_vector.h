#pragma once

#include <algorithm>
#include <compare>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace graphstep {

/// A vector whose rows lie in chunks that copies of it share. The runs of a check mostly hold the same ops,
/// so six of them take little more memory than one. A row is changed through `edit`, which first copies its
/// chunk if that is shared.
template <typename Row>
class ChunkedVector {
public:
    using value_type = Row;  // NOLINT(readability-identifier-naming)
    using Chunk = std::shared_ptr<std::vector<Row>>;
    /// Part of the file format.
    static constexpr std::size_t chunk_rows = 1024;

    class Iterator {
    public:
        // NOLINTBEGIN(readability-identifier-naming)
        using iterator_category = std::random_access_iterator_tag;
        using value_type = Row;
        using difference_type = std::ptrdiff_t;
        using pointer = const Row*;
        using reference = const Row&;
        // NOLINTEND(readability-identifier-naming)

        const Row& operator*() const { return (*rows)[index]; }
        const Row* operator->() const { return &**this; }
        const Row& operator[](difference_type offset) const { return (*rows)[index + offset]; }
        Iterator& operator+=(difference_type offset) { return *this = *this + offset; }
        Iterator& operator-=(difference_type offset) { return *this += -offset; }
        Iterator& operator++() { return *this += 1; }
        Iterator& operator--() { return *this -= 1; }
        Iterator operator++(int) { return {rows, index++}; }
        Iterator operator--(int) { return {rows, index--}; }
        Iterator operator+(difference_type offset) const { return {rows, index + offset}; }
        Iterator operator-(difference_type offset) const { return {rows, index - offset}; }
        friend Iterator operator+(difference_type offset, Iterator start) { return start + offset; }
        difference_type operator-(Iterator other) const { return index - other.index; }
        bool operator==(Iterator other) const { return index == other.index; }
        std::strong_ordering operator<=>(Iterator other) const { return index <=> other.index; }

        const ChunkedVector* rows = nullptr;
        difference_type index = 0;
    };

    ChunkedVector() = default;
    ChunkedVector(std::initializer_list<Row> rows) { std::ranges::copy(rows, std::back_inserter(*this)); }
    ChunkedVector(const std::vector<Row>& rows) { std::ranges::copy(rows, std::back_inserter(*this)); }
    /// All chunks but the last must be full. With no chunks it has a size, but no row may be used.
    ChunkedVector(std::size_t size, std::vector<Chunk> chunks) : chunks_(std::move(chunks)), size_(size) {}
    ChunkedVector(const ChunkedVector&) = default;
    ChunkedVector(ChunkedVector&& other) noexcept
        : chunks_(std::move(other.chunks_)), size_(std::exchange(other.size_, 0)) {}
    ChunkedVector& operator=(ChunkedVector other) noexcept {
        chunks_.swap(other.chunks_);
        std::swap(size_, other.size_);
        return *this;
    }

    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    Iterator begin() const { return {this, 0}; }
    Iterator end() const { return {this, static_cast<std::ptrdiff_t>(size_)}; }
    const Row& operator[](std::size_t index) const {
        return (*chunks_[index / chunk_rows])[index % chunk_rows];
    }
    const Row& at(std::size_t index) const {
        return index < size_ ? (*this)[index] : throw std::out_of_range("there is no such row");
    }
    const Row& front() const { return (*this)[0]; }
    const Row& back() const { return (*this)[size_ - 1]; }
    const std::vector<Chunk>& chunks() const { return chunks_; }

    Row& edit(std::size_t index) { return own_chunk(index / chunk_rows)[index % chunk_rows]; }
    Row& edit_back() { return edit(size_ - 1); }
    void edit_each(const auto& change) {
        for (std::size_t index = 0; index < size_; ++index) {
            change(edit(index));
        }
    }
    template <typename... Fields>
    Row& emplace_back(Fields&&... fields) {
        if (size_ % chunk_rows == 0) {
            chunks_.push_back(std::make_shared<std::vector<Row>>());
            chunks_.back()->reserve(chunk_rows);
        }
        Row& added = own_chunk(chunks_.size() - 1).emplace_back(std::forward<Fields>(fields)...);
        ++size_;
        return added;
    }
    void push_back(Row row) { emplace_back(std::move(row)); }

    /// Drops each chunk from row `first` up to row `end` that equals the other's, and shares that one
    /// instead. References into those chunks become invalid.
    void share_equal_chunks(const ChunkedVector& other, std::size_t first, std::size_t end) {
        const std::size_t end_chunk = std::min({end / chunk_rows, chunks_.size(), other.chunks_.size()});
        for (std::size_t chunk = first / chunk_rows; chunk < end_chunk; ++chunk) {
            if (chunks_[chunk] != other.chunks_[chunk] && *chunks_[chunk] == *other.chunks_[chunk]) {
                chunks_[chunk] = other.chunks_[chunk];
            }
        }
    }

    bool operator==(const ChunkedVector& other) const {
        return size_ == other.size_ &&
               std::ranges::equal(chunks_, other.chunks_, [](const Chunk& left, const Chunk& right) {
                   return left == right || *left == *right;
               });
    }

private:
    std::vector<Row>& own_chunk(std::size_t chunk) {
        if (chunks_[chunk].use_count() > 1) {
            chunks_[chunk] = std::make_shared<std::vector<Row>>(*chunks_[chunk]);
        }
        return *chunks_[chunk];
    }

    std::vector<Chunk> chunks_;
    std::size_t size_ = 0;
};

}  // namespace graphstep
