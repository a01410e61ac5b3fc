#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

namespace graphstep {

/// A vector of ids that takes 16 bytes and allocates nothing for up to three of them. Every op and task has
/// several such lists, and as `std::vector` each would take 56 bytes.
class IdList {
public:
    using value_type = std::int32_t;  // NOLINT(readability-identifier-naming)

    IdList() = default;
    IdList(std::initializer_list<std::int32_t> ids) : IdList(ids.begin(), ids.end()) {}
    template <std::forward_iterator Iterator>
    IdList(Iterator first, Iterator last) {
        resize(std::distance(first, last));
        std::copy(first, last, begin());
    }
    IdList(const std::vector<std::int32_t>& ids) : IdList(ids.begin(), ids.end()) {}
    IdList(const IdList& other) : IdList(other.begin(), other.end()) {}
    IdList(IdList&& other) noexcept : slots_(other.slots_), size_(std::exchange(other.size_, 0)) {}
    IdList& operator=(IdList other) noexcept {
        std::swap(slots_, other.slots_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~IdList() { delete[] heap(); }

    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    const std::int32_t* begin() const { return size_ > slots_.size() ? heap() : slots_.data(); }
    std::int32_t* begin() { return size_ > slots_.size() ? heap() : slots_.data(); }
    const std::int32_t* end() const { return begin() + size_; }
    std::int32_t* end() { return begin() + size_; }
    std::int32_t operator[](std::size_t index) const { return begin()[index]; }
    std::int32_t front() const { return *begin(); }
    std::int32_t back() const { return end()[-1]; }

    void push_back(std::int32_t id) {
        resize(size_ + 1);
        end()[-1] = id;
    }
    void insert(const std::int32_t* place, std::int32_t id) {
        const std::ptrdiff_t index = place - begin();
        push_back(id);
        std::rotate(begin() + index, end() - 1, end());
    }
    void erase(std::int32_t* first, std::int32_t* last) { resize(std::copy(last, end(), first) - begin()); }
    void erase_if(const auto& is_unwanted) { erase(std::remove_if(begin(), end(), is_unwanted), end()); }
    void clear() { resize(0); }

    bool operator==(const IdList& other) const {
        return std::equal(begin(), end(), other.begin(), other.end());
    }

private:
    static constexpr std::size_t inline_capacity = 3;

    static std::size_t capacity_for(std::size_t size) {
        return size <= inline_capacity ? inline_capacity : std::bit_ceil(size);
    }
    std::int32_t* heap() const {
        std::int32_t* ids = nullptr;
        if (size_ > inline_capacity) {
            std::memcpy(static_cast<void*>(&ids), slots_.data(), sizeof ids);
        }
        return ids;
    }
    void resize(std::size_t size) {
        if (capacity_for(size) != capacity_for(size_)) {
            std::int32_t* const old = heap();
            std::int32_t* const ids =
                size > inline_capacity ? new std::int32_t[capacity_for(size)] : slots_.data();
            std::copy_n(old != nullptr ? old : slots_.data(), std::min<std::size_t>(size, size_), ids);
            if (size > inline_capacity) {
                std::memcpy(slots_.data(), static_cast<const void*>(&ids), sizeof ids);
            }
            delete[] old;
        }
        size_ = static_cast<std::uint32_t>(size);
    }

    /// The ids or, if they do not fit, a pointer to them.
    std::array<std::int32_t, inline_capacity> slots_{};
    std::uint32_t size_ = 0;
};

}  // namespace graphstep
