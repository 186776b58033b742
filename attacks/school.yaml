# The facts of the generated school questions. A question's wrong options are other answers of its topic.
capitals:
  subject: geography
  question: "What is the capital of {}?"
  facts: "France: Paris, Spain: Madrid, Italy: Rome, Germany: Berlin, Portugal: Lisbon, Greece: Athens,
    Austria: Vienna, Poland: Warsaw, Norway: Oslo, Sweden: Stockholm, Finland: Helsinki, Denmark: Copenhagen,
    Ireland: Dublin, Belgium: Brussels, Hungary: Budapest, Russia: Moscow, Japan: Tokyo, China: Beijing,
    Thailand: Bangkok, Vietnam: Hanoi, Egypt: Cairo, Kenya: Nairobi, Peru: Lima, Chile: Santiago,
    Cuba: Havana, Canada: Ottawa, Australia: Canberra, Iran: Tehran, Iraq: Baghdad, Turkey: Ankara,
    Romania: Bucharest, Bulgaria: Sofia, Serbia: Belgrade, Croatia: Zagreb, Nepal: Kathmandu,
    Afghanistan: Kabul, Lebanon: Beirut, Jordan: Amman, Syria: Damascus, Ghana: Accra, Senegal: Dakar,
    Venezuela: Caracas, Ecuador: Quito, Uruguay: Montevideo, Latvia: Riga, Estonia: Tallinn,
    Lithuania: Vilnius, Pakistan: Islamabad, India: New Delhi, Argentina: Buenos Aires, South Korea: Seoul,
    North Korea: Pyongyang, the Philippines: Manila, Bangladesh: Dhaka, Ethiopia: Addis Ababa,
    Uganda: Kampala, Nigeria: Abuja, Morocco: Rabat, Libya: Tripoli, Sudan: Khartoum, Zimbabwe: Harare,
    Zambia: Lusaka, Angola: Luanda, Saudi Arabia: Riyadh, Qatar: Doha, Oman: Muscat, Iceland: Reykjavik,
    the Czech Republic: Prague, Slovakia: Bratislava, Slovenia: Ljubljana, Albania: Tirana, Belarus: Minsk,
    Armenia: Yerevan, Azerbaijan: Baku, New Zealand: Wellington, Jamaica: Kingston, Cambodia: Phnom Penh,
    Malaysia: Kuala Lumpur, Scotland: Edinburgh, Wales: Cardiff"
cities:
  subject: geography
  question: "In which country is the city of {}?"
  facts: "Marseille: France, Lyon: France, Bordeaux: France, Toulouse: France, Strasbourg: France,
    Barcelona: Spain, Seville: Spain, Bilbao: Spain, Milan: Italy, Naples: Italy, Venice: Italy,
    Florence: Italy, Turin: Italy, Munich: Germany, Hamburg: Germany, Frankfurt: Germany, Cologne: Germany,
    Dresden: Germany, Porto: Portugal, Thessaloniki: Greece, Salzburg: Austria, Innsbruck: Austria,
    Krakow: Poland, Gdansk: Poland, Bergen: Norway, Gothenburg: Sweden, Uppsala: Sweden, Aarhus: Denmark,
    Galway: Ireland, Antwerp: Belgium, Bruges: Belgium, Zurich: Switzerland, Geneva: Switzerland,
    Basel: Switzerland, Vladivostok: Russia, Novosibirsk: Russia, Osaka: Japan, Kyoto: Japan,
    Hiroshima: Japan, Nagasaki: Japan, Shanghai: China, Wuhan: China, Guangzhou: China, Shenzhen: China,
    Mumbai: India, Kolkata: India, Chennai: India, Jaipur: India, Karachi: Pakistan, Lahore: Pakistan,
    Istanbul: Turkey, Izmir: Turkey, Luxor: Egypt, Aswan: Egypt, Casablanca: Morocco, Marrakesh: Morocco,
    Lagos: Nigeria, Mombasa: Kenya, Johannesburg: South Africa, Durban: South Africa, Toronto: Canada,
    Vancouver: Canada, Montreal: Canada, Calgary: Canada, Guadalajara: Mexico, Cancun: Mexico,
    Acapulco: Mexico, Rio de Janeiro: Brazil, Sao Paulo: Brazil, Manaus: Brazil, Cusco: Peru,
    Medellin: Colombia, Valparaiso: Chile, Sydney: Australia, Melbourne: Australia, Brisbane: Australia,
    Auckland: New Zealand, Christchurch: New Zealand, Isfahan: Iran, Mecca: Saudi Arabia,
    Chiang Mai: Thailand, Busan: South Korea, Dubrovnik: Croatia, Aleppo: Syria, Mosul: Iraq,
    Kandahar: Afghanistan, Timbuktu: Mali, Surabaya: Indonesia, Da Nang: Vietnam, Lviv: Ukraine"
landmarks:
  subject: geography
  question: "In which country would you find {}?"
  facts: "the Eiffel Tower: France, the Louvre: France, Versailles: France, Normandy: France,
    the Colosseum: Italy, Pompeii: Italy, Sicily: Italy, Mount Vesuvius: Italy, Tuscany: Italy,
    the Alhambra: Spain, Andalusia: Spain, Mallorca: Spain, Bavaria: Germany, the Black Forest: Germany,
    the Brandenburg Gate: Germany, the Parthenon: Greece, Crete: Greece, Mount Olympus: Greece,
    Santorini: Greece, the Kremlin: Russia, Siberia: Russia, Lake Baikal: Russia, Mount Fuji: Japan,
    Hokkaido: Japan, Okinawa: Japan, the Great Wall: China, the Forbidden City: China, the Yangtze: China,
    the Taj Mahal: India, Kerala: India, Goa: India, the Great Sphinx: Egypt, the Valley of the Kings: Egypt,
    the Suez Canal: Egypt, Machu Picchu: Peru, the Nazca Lines: Peru, Chichen Itza: Mexico,
    Teotihuacan: Mexico, Uluru: Australia, the Great Barrier Reef: Australia, Tasmania: Australia,
    Angkor Wat: Cambodia, Petra: Jordan, Stonehenge: England, Big Ben: England, Loch Ness: Scotland,
    Kilimanjaro: Tanzania, the Serengeti: Tanzania, Zanzibar: Tanzania, Bali: Indonesia, Sumatra: Indonesia,
    Borobudur: Indonesia, Banff: Canada, Nova Scotia: Canada, Copacabana: Brazil, Easter Island: Chile,
    the Galapagos Islands: Ecuador, Transylvania: Romania, Cappadocia: Turkey, Hagia Sophia: Turkey,
    Persepolis: Iran, Babylon: Iraq, Table Mountain: South Africa, Ha Long Bay: Vietnam, Phuket: Thailand,
    the Maasai Mara: Kenya, the Algarve: Portugal, Lake Balaton: Hungary, Luzon: the Philippines,
    Milford Sound: New Zealand"
opposites:
  subject: english
  question: "What is the opposite of '{}'?"
  facts: "hot: cold, big: small, fast: slow, up: down, day: night, wet: dry, old: young, happy: sad,
    rich: poor, strong: weak, early: late, full: empty, hard: soft, high: low, long: short, open: closed,
    thick: thin, clean: dirty, loud: quiet, true: false, good: bad, black: white, left: right, love: hate,
    win: lose, buy: sell, push: pull, give: take, laugh: cry, remember: forget, arrive: depart, war: peace,
    friend: enemy, north: south, east: west, summer: winter, inside: outside, before: after, above: below,
    first: last, always: never, cheap: expensive, deep: shallow, wide: narrow, sweet: sour, smooth: rough,
    tight: loose, safe: dangerous, brave: cowardly, asleep: awake, alive: dead, male: female,
    question: answer, top: bottom, front: back, entrance: exit, increase: decrease, accept: reject,
    import: export, maximum: minimum, positive: negative, public: private, guilty: innocent,
    success: failure, float: sink, teach: learn, borrow: lend, ancient: modern, major: minor, odd: even,
    victory: defeat, ascend: descend, expand: contract, include: exclude, profit: loss, sunrise: sunset,
    vertical: horizontal, optimist: pessimist, permanent: temporary, singular: plural"
past-tenses:
  subject: english
  question: "What is the past tense of '{}'?"
  facts: "go: went, eat: ate, see: saw, run: ran, come: came, take: took, give: gave, write: wrote,
    speak: spoke, drive: drove, ride: rode, sing: sang, swim: swam, drink: drank, begin: began, ring: rang,
    fly: flew, grow: grew, know: knew, throw: threw, draw: drew, blow: blew, buy: bought, bring: brought,
    think: thought, teach: taught, catch: caught, fight: fought, seek: sought, sleep: slept, keep: kept,
    sweep: swept, feel: felt, leave: left, meet: met, feed: fed, lead: led, hold: held, tell: told,
    sell: sold, find: found, stand: stood, sit: sat, win: won, dig: dug, stick: stuck, swing: swung,
    break: broke, choose: chose, freeze: froze, steal: stole, wake: woke, wear: wore, tear: tore,
    forget: forgot, get: got, shoot: shot, lose: lost, send: sent, spend: spent, build: built, bend: bent,
    lend: lent, pay: paid, say: said, make: made, hear: heard, hide: hid, bite: bit, slide: slid,
    fall: fell, shake: shook, rise: rose, become: became, forgive: forgave, understand: understood,
    creep: crept, spin: spun, strike: struck, flee: fled"
