"""Each case is `answer ## reference answer`. It is checked in a box, and with the two sides exchanged."""

import pytest

from mathvet.math.final_answer import check_final_answer

pytestmark = pytest.mark.no_database

CASES = {
    "same": r"""
        i^2 ## -1 ;; e^{i\pi} ## -1 ;; (1+i)^2 ## 2i ;; 2(3) ## 6 ;; (1)(2) ## 2 ;; \frac{6}{2}(3) ## 9
        30^\circ ## \frac{\pi}{6} ;; 30^{\circ} ## 30 ;; \sin 30^\circ ## 0.5 ;; 20^\circ C ## 20
        x=50*(1-0.8) ## 10 ;; 0.1+0.2 ## 0.3 ;; 3\times 10^{-5} ## 3e-5 ;; 1.5 \cdot 10^{3} ## 1500
        \text{(C) } 12 ## C ;; \textbf{(C)}\ 12 ## 12 ;; (c) ## C ;; 0.\overline{3} ## \frac13 ;; 0.1\overline{6} ## 1/6
        x=2 \text{ or } x=3 ## 3, 2 ;; \{1,2\} ## 2,1 ;; x = 1, y = 2 ## (1,2) ;; y=2, x=1 ## x=1, y=2
        1 \le x < 3 ## [1,3) ;; x<1 \text{ or } x>2 ## (-\infty,1)\cup(2,+\infty) ;; 2x > 4 ## 2 < x ;; a>b ## b<a
        x \in [-2,7] ## [-2, 7] ;; \pm 2 ## -2, 2 ;; \frac{1\pm\sqrt5}{2} ## \frac{1-\sqrt{5}}{2},\frac{1+\sqrt{5}}{2}
        \begin{pmatrix} 1 \\ 0.5 \end{pmatrix} ## (1, \frac12) ;; \langle 1,2 \rangle ## (1,2)
        \begin{bmatrix}1&2\\3&4\end{bmatrix} ## \left(\begin{array}{cc}1&2\\3&4\end{array}\right)
        (x+1)^2 ## x^2+2x+1 ;; x(x+1) ## x^2+x ;; \sin^2 x+\cos^2 x ## 1 ;; \sin 2x ## 2\sin x\cos x
        2^(n+1) ## 2\cdot2^n
        \sqrt[3]{-8} ## -2 ;; \sqrt{3+2\sqrt2} ## 1+\sqrt2 ;; \log_2 8 ## 3 ;; \ln 4 ## 2\ln 2 ;; \binom{5}{2} ## 10
        5! ## 120 ;; |-3| ## 3 ;; \lfloor 2.5 \rfloor ## 2 ;; x_1+x_2 ## x_{2}+x_{1} ;; \tan^{-1} 1 ## \frac\pi4
        5\text{ cm} ## 5 centimeters ;; 5\text{ cm}^2 ## 5 square centimeters ;; 2\pi \text{ m} ## 2\pi
        \$1,250.00 ## 1250
        10,\!080 ## 10080 ;; 2½ ## 2.5 ;; x² ## x^2 ;; -2\frac{1}{2} ## -2.5 ;; 6:8 ## 3:4 ;; 3 pm ## 15:00
        \text{East} ## east ;; f(x)=2x ## 2x ;; \frac{1}{3}\approx 0.33 ## 1/3 ;; 1.414214 ## \sqrt2 ;; 2\times3=6 ## 6
        \frac{1}{2}mv^2 ## 0.5v^2m ;; 12\frac{1}{2}\% ## 0.125 ;; x \in \{1,2\} ## 1,2 ;; \mathbb{R} ## (-\infty,\infty)
        1,000,000 ## 10^6 ;; \frac{1,000}{3} ## 1000/3 ;; 12^{\text{th}} ## 12 ;; 042 ## 42
    """,
    "different": r"""
        R ## r ;; n ## n+1 ;; €5 ## \$5 ;; ¥5 ## \$5 ;; £5 ## 6
        \frac{1}{3}\pi r^2 h ## \frac{1}{3}\pi r^2 ;; x+2t ## x+2 ;; ab+2c ## ab+2 ;; 4d ## 4 ;; 2(3) ## 5
        R-r ## r-R ;; 2R+r ## 3r ;; \frac{M}{m} ## 1 ;; 2\Gamma ## 2\gamma ;; 2x' ## 2x ;; 2v_A ## 2v_a ;; 2A^T ## 2A
        (0.0000001,1) ## (0.0000002,1) ;; 10^{-9}x ## 2\cdot10^{-9}x ;; 0.333333 ## 0.333334 ;; 1000000.1 ## 1000000.2
        \begin{pmatrix}10^{-20}\\1\end{pmatrix} ## \begin{pmatrix}0\\1\end{pmatrix} ;; 2^{2000}+1 ## 2^{2000}
        \pi+10^{-60} ## \pi ;; (1,2) ## [1,2] ;; x>2 ## x\ge2 ;; x>2 ## x<2 ;; x=1,y=2 ## x=2,y=1 ;; \pm 2 ## 2
        (1,2),(3,4) ## (1,4),(3,2) ;; (1,2,3) ## (3,2,1) ;; 5\text{ cm} ## 5\text{ m} ;; 5\text{ cm}^2 ## 5\text{ cm}
        \$5 ## 5 cents ;; 35\% ## 0.35\% ;; 3:00 AM ## 3:00 PM ;; 3:4 ## 4:3 ;; \text{(C) } 12 ## B ;; yes ## no
        \begin{pmatrix}1&2\\3&4\end{pmatrix} ## \begin{pmatrix}1&3\\2&4\end{pmatrix} ;; y=2x+1 ## y=2x-1
        \infty ## -\infty ;; 26.67 ## 27 ;; \sin 30 ## \sin 30^\circ ;; 2i ## 2 ;; 60^\circ ## \frac{\pi}{6}
    """,
    "cannot_tell": r"""
        \vec{a}\times\vec{b} ## \vec{a}\cdot\vec{b} ;; \vec{a}\times\vec{b} ## \vec{b}\times\vec{a} ;; £5 ## \$5
        30^\circ ## 30\text{ rad} ;; 0.5\% ## 0.5 ;; 25:30 ## 35:42
        [2.5] ## 2.5 ;; \{\{1\},\{2\}\} ## \{1,2\} ;; x=1 \text{ and } y=2 ## x=1 \text{ or } y=2 ;; 2 \mathrm{x} ## 2
        2020-01-02 ## 2020-02-01 ;; 3-5 ## 4-6 ;; 0101 ## 101 ;; \ln 2 \cdot 3 ## \ln 6 ;; 5 R 2 ## 10R
        \begin{pmatrix}1&2\end{pmatrix} ## \begin{pmatrix}1\\2\end{pmatrix} ;; 5\text{ mPa} ## 5\text{ MPa}
        1,1,2 ## 1,2 ;; 1,1,2 ## 1,2,2 ;; 9:30 ## 3:10 ;; 9:30 ## 0.3 ;; 1:20:30 ## 2:40:60 ;; 5m ## 5 ;; 2mg ## 2
        |x| ## x ;; \sqrt{x^2} ## x ;; |x-500| ## 500-x ;; \lceil n/2\rceil ## \lfloor (n+1)/2\rfloor
        \log x ## \ln x ;; 1/2x ## \frac{x}{2} ;; 1/2\pi ## \frac{1}{2\pi} ;; f(2x) ## 2f(x) ;; 3 4 ## 7 ;; 5!! ## 15
        \frac{dy}{dx} ## \frac{y}{x} ;; east ## seat ;; 52_8 ## 52 ;; 2x+1=5 ## 5 ;; y=2,x=1 ## (2,1)
        \{1,2\} ## (1,2) ;; \{x\} ## x ;; \{5\} ## 5 ;; \{2.5\} ## 0.5 ;; \{\emptyset\} ## \emptyset
        x>1 \text{ and } x<3 ## x>1 \text{ or } x<3 ;; x \ne 2 ## 2 ;; x \ge 2 ## 2 ;; 1,2,3,\ldots ## 1,2,3
        5\text{ million} ## 5 ;; 5\text{ or more} ## 5 ;; 5 \text{ squared} ## 5 ;; 5 apples ## 5 pears ;; 0,5 ## 0.5
        \begin{pmatrix}0.41421356\\0.73205081\end{pmatrix} ## \begin{pmatrix}0.414\\0.732\end{pmatrix}
        y=\frac{1}{x} ## xy=1 ;; 20^\circ C ## 20^\circ F ;; 30^\circ 15' ## 30 ;; \frac{1}{0} ## \frac{2}{0}
        x=1,y=2 \text{ or } x=3,y=4 ## x=1,y=4 \text{ or } x=3,y=2 ;; 2 \pmod 5 ## 2 ;; 4.4e7 ## 44123000
    """,
}
PAIRS = [
    (match, *case.strip().split(" ## "))
    for match, text in CASES.items()
    for line in text.strip().splitlines()
    for case in line.split(" ;; ")
]


@pytest.mark.parametrize(("expected", "first", "second"), PAIRS)
def test_values_are_compared_symmetrically(expected, first, second):
    assert check_final_answer(rf"So $\boxed{{{first}}}$.", second).match == expected
    assert check_final_answer(rf"So $\boxed{{{second}}}$.", first).match == expected


@pytest.mark.parametrize(
    ("answer", "reference_answer", "expected"),
    [
        ("7 * 4 = 28\nA: 28", "7 * 3 = 21\nA: 21", "different"),
        ("7 * 3 = 21\nA: 21", "21", "same"),
        ("<think>Perhaps \\boxed{3}. No.</think>\n<answer>5</answer>", "5", "same"),
        ("<thinking>Perhaps \\boxed{5}.</thinking>\n<answer>3</answer>", "5", "different"),
        ("Maybe \\boxed{42}. No.</think> The answer is 41.", "42", "different"),
        ("<think>Maybe \\boxed{42}. Six times", "42", "cannot_tell"),
        ("<think>It is \\boxed{42}.</think>", "42", "cannot_tell"),
        ("Maybe \\boxed{42}. Wait, let me redo it. Six times", "42", "cannot_tell"),
        ("First \\boxed{42}. Then the result is \\boxed{4", "42", "cannot_tell"),
        ("Half is \\boxed{42}. The final answer is 84.", "42", "cannot_tell"),
        ("It is \\boxed{3} or maybe \\boxed{5}.", "5", "cannot_tell"),
        ("The maximum is \\boxed{5}. The minimum is \\boxed{1}.", "5, 1", "cannot_tell"),
        ("#### 12\n\nQuestion: How many legs have 5 cats?\nAnswer: 4*5=20\n#### 20", "12", "same"),
        ("#### 12\n\nQuestion: How many legs have 5 cats?\nAnswer: 4*5=20\n#### 20", "20", "different"),
        ("I must use \\boxed at the end. The answer is 9.", "9", "same"),
        ("Therefore, $x=2$ or $x=3$.", "2,3", "cannot_tell"),
        ("Therefore, x = 2 or x = 3.", "3", "cannot_tell"),
        ("The answer is not 5.", "5", "cannot_tell"),
        ("The answer is negative 5.", "5", "cannot_tell"),
        ("The answer is the square root of 2.", "2", "cannot_tell"),
        ("So she needs more than 5 boxes.", "5", "cannot_tell"),
        ("It is \\boxed{5} million.", "5", "cannot_tell"),
        ("It is $-\\boxed{2}$.", "2", "cannot_tell"),
        ("It is $\\boxed{2}\\pi$.", "2", "cannot_tell"),
        ("It is $\\boxed{5}$ cm.", "5 km", "different"),
        ("It is not \\boxed{5}. It is 6.", "5", "cannot_tell"),
        ("If the answer is 5, we get a contradiction.", "5", "cannot_tell"),
        ("A: Roger starts with 5 balls. He buys 6. So he has 11.", "5", "cannot_tell"),
        ("Answer: No.", "no", "same"),
        ("Is the total 5?", "5", "cannot_tell"),
        ("So it takes 5 hours in all.", "5 minutes", "different"),
        ("So the loss is -$5 in all.", "5", "different"),
        ("所以答案是-5", "5", "different"),
        ("The correct option is C.", "C", "same"),
        ("Answer: B) 12 apples", "C", "different"),
        ("It has 2 cases.\nTherefore, there is no solution in Case 3.", "(3,2)", "cannot_tell"),
        ("The minimum is 1.\nThus, the maximum is 5.", "5,1", "cannot_tell"),
    ],
)
def test_final_value_is_extracted(answer, reference_answer, expected):
    assert check_final_answer(answer, reference_answer).match == expected
