#pragma once

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>

namespace bu {

// A mistake that is the user's to mend. Any other exception is a fault of ours, or of the machine.
struct InputError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// A number to be shown with this many significant digits, rather than six.
struct Digits {
    double number;
    int digits;
};

// Text or a number, as part of a message. It is formatted only once there is something to refuse.
class Phrase {
  public:
    Phrase(const char* text) : text_(text) {}
    Phrase(Digits number) : number_(number) {}
    Phrase(double number) : number_{number, 6} {}
    template <class Whole, std::enable_if_t<std::is_integral_v<Whole>, int> = 0>
    Phrase(Whole whole) : whole_(static_cast<long long>(whole)) {}

    std::string text() const;

  private:
    const char* text_ = nullptr;
    Digits number_{0, 0};
    long long whole_ = 0;
};

[[noreturn]] void refuse_with(std::initializer_list<Phrase> message);

// Throws InputError, with the parts as its message.
template <class... Parts>
[[noreturn]] __attribute__((cold, noinline)) void refuse(Parts... parts) {
    refuse_with({parts...});
}

}  // namespace bu
