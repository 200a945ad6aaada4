#include "support/error.hpp"

#include <cstdio>

namespace bu {

std::string Phrase::text() const {
    if (text_ != nullptr) return text_;
    if (number_.digits == 0) return std::to_string(whole_);
    char text[40];
    std::snprintf(text, sizeof text, "%.*g", number_.digits, number_.number);
    return text;
}

void refuse_with(std::initializer_list<Phrase> message) {
    std::string text;
    for (const Phrase& phrase : message) text += phrase.text();
    throw InputError(text);
}

}  // namespace bu
